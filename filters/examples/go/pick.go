//go:build wasip1

// Pick drops small objects, and sends only the bucket, key and size of the others.
package main

import (
	"bytes"
	"encoding/json"
	"net/url"
	"runtime/debug"
)

type envelope struct {
	Records []struct {
		S3 struct {
			Bucket struct{ Name string }
			Object struct {
				Key  string
				Size uint64
			}
		}
	}
}

type picked struct {
	Bucket string `json:"bucket"`
	Key    string `json:"key"`
	Size   uint64 `json:"size"`
}

var params struct {
	MinSize uint64 `json:"min_size"`
}

//go:wasmexport configure
func configure() {
	// Memory is restored after each event, so collecting garbage would only cost fuel.
	debug.SetGCPercent(-1)

	decoder := json.NewDecoder(bytes.NewReader(fetch(hostParams)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&params); err != nil {
		fail("params: " + err.Error())
		return
	}
	// encoding/json studies each type at first use. Done here, that is part of the snapshot.
	if _, err := pick([]byte(`{"Records":[{"s3":{"object":{"size":18446744073709551615}}}]}`)); err != nil {
		fail(err.Error())
	}
}

//go:wasmexport filter
func filter() {
	switch payload, err := pick(fetch(hostEvent)); {
	case err != nil:
		fail(err.Error())
	case payload == nil:
		drop()
	default:
		emit(string(payload))
	}
}

// pick returns the payload, or nil for an object that is too small.
func pick(text []byte) ([]byte, error) {
	var event envelope
	if err := json.Unmarshal(text, &event); err != nil {
		return nil, err
	}
	s3 := event.Records[0].S3
	if s3.Object.Size < params.MinSize {
		return nil, nil
	}
	key, err := url.QueryUnescape(s3.Object.Key)
	if err != nil {
		return nil, err
	}
	return json.Marshal(picked{s3.Bucket.Name, key, s3.Object.Size})
}

// A c-shared build needs main, but never runs it.
func main() {}
