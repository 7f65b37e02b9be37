// An ordinary program as a filter: it reads the envelope from standard input, and prints its result.
package main

import (
	"encoding/json"
	"log"
	"net/url"
	"os"
)

type params struct {
	MinSize int64 `json:"min_size"`
}

type envelope struct {
	Records []struct {
		S3 struct {
			Bucket struct{ Name string }
			Object struct {
				Key  string
				Size int64
			}
		}
	}
}

type upload struct {
	Bucket string `json:"bucket"`
	Key    string `json:"key"`
	Size   int64  `json:"size"`
}

func main() {
	log.SetFlags(0)
	var given params
	if err := json.Unmarshal([]byte(os.Getenv("BUCKETSIEVE_PARAMS")), &given); err != nil {
		log.Fatalf("params: %v", err)
	}
	var event envelope
	if err := json.NewDecoder(os.Stdin).Decode(&event); err != nil {
		log.Fatal(err)
	}
	s3 := event.Records[0].S3
	if s3.Object.Size < given.MinSize {
		log.Print("too small")
		return
	}
	key, err := url.QueryUnescape(s3.Object.Key)
	if err != nil {
		log.Fatal(err)
	}
	if err := json.NewEncoder(os.Stdout).Encode(upload{s3.Bucket.Name, key, s3.Object.Size}); err != nil {
		log.Fatal(err)
	}
}
