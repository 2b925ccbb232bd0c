module github.com/dibs/dibs/bench

go 1.26.0

replace github.com/dibs/dibs => ../

require (
	github.com/bits-and-blooms/bloom/v3 v3.7.2
	github.com/cespare/xxhash/v2 v2.3.0
	github.com/parquet-go/parquet-go v0.34.1
	github.com/dibs/dibs v0.0.0-00010101000000-000000000000
)

require (
	github.com/bits-and-blooms/bitset v1.24.4 // indirect
	github.com/parquet-go/bitpack v1.1.1 // indirect
	github.com/twmb/murmur3 v1.2.2 // indirect
	golang.org/x/sys v0.50.0 // indirect
)
