//go:build wasip1

package main

//go:wasmimport bucketsieve_v1 event
func hostEvent(ptr *byte, capacity uint32) uint32

//go:wasmimport bucketsieve_v1 params
func hostParams(ptr *byte, capacity uint32) uint32

//go:wasmimport bucketsieve_v1 drop
func drop()

// A string is passed as a pointer and a length.
//
//go:wasmimport bucketsieve_v1 emit
func emit(payload string)

//go:wasmimport bucketsieve_v1 fail
func fail(message string)

// fetch asks for the length first, and then for the bytes. JSON is never empty.
func fetch(source func(*byte, uint32) uint32) []byte {
	bytes := make([]byte, source(nil, 0))
	source(&bytes[0], uint32(len(bytes)))
	return bytes
}
