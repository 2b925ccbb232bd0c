//go:build !purego && !race

#include "go_asm.h"
#include "textflag.h"
#include "hash_amd64.h"
#include "kernel_amd64.h"

// Finding and adding fingerprints, as nest.go describes, where a bucket is one
// word. The macros take the hash in AX, and test a bucket's four slots at once.

#define NEST   DI
#define BASE   SI
#define FIRST  BX // the offsets of the buckets, in bits
#define SECOND CX
#define PRINT  R8

#define BUCKETS (nest_nestShape+nestShape_buckets)(NEST)

DATA stir<>(SB)/8, $const_stir
GLOBL stir<>(SB), RODATA|NOPTR, $8

#define IF_TWIN(label) \
	CMPB ·active(SB), $const_portable \
	JEQ  label                        \
	CMPQ nest_ones(NEST), $0          \
	JEQ  label

#define NEST_SETUP MOVQ (nest_memory+memory_bytes)(NEST), BASE

// nest.placeOf and nest.other
#define PLACES \
	MULQ    BUCKETS                      \
	MOVQ    DX, FIRST                    \
	MULQ    nest_printMask(NEST)         \
	LEAQ    1(DX), PRINT                 \
	MOVQ    PRINT, AX                    \
	IMULQ   stir<>(SB), AX               \
	MULQ    BUCKETS                      \
	SUBQ    FIRST, DX                    \
	MOVQ    DX, SECOND                   \
	ADDQ    BUCKETS, SECOND              \
	CMOVQCC DX, SECOND                   \
	IMULQ   nest_bucketBits(NEST), FIRST \
	IMULQ   nest_bucketBits(NEST), SECOND

// The word at a bucket may reach into the next line.
#define FETCH_BUCKET(bucket) \
	SHRQ       $3, bucket       \
	PREFETCHT0 (BASE)(bucket*1) \
	PREFETCHT0 7(BASE)(bucket*1)

#define FETCH \
	PLACES              \
	FETCH_BUCKET(FIRST) \
	FETCH_BUCKET(SECOND)

// Loads a bucket into to, and overwrites spare. Other slots follow its own.
#define LOAD(bucket, to, spare) \
	MOVQ  bucket, spare \
	MOVL  bucket, to    \
	SHRQ  $3, spare     \
	ANDL  $7, to        \
	SHRXQ to, (BASE)(spare*1), to

// Sets the high bit of the first slot of x that is zero, and of none before it.
// The other bits of x mean nothing.
#define ZEROS(x, spare) \
	MOVQ  x, spare               \
	SUBQ  nest_ones(NEST), spare \
	ANDNQ spare, x, x

#define HAS(result) \
	PLACES                       \
	IMULQ nest_ones(NEST), PRINT \
	LOAD(FIRST, AX, DX)          \
	XORQ  PRINT, AX              \
	ZEROS(AX, DX)                \
	LOAD(SECOND, FIRST, DX)      \
	XORQ  PRINT, FIRST           \
	ZEROS(FIRST, DX)             \
	ORQ   FIRST, AX              \
	TESTQ nest_highs(NEST), AX   \
	SETNE result

// nest.push, but for the count. It leaves AX zero if both buckets are full, and
// then ORs in nothing. It overwrites R15.
#define PUSH \
	PLACES                                                 \
	LOAD(FIRST, AX, DX)                                    \
	ZEROS(AX, DX)                                          \
	ANDQ    nest_highs(NEST), AX                           \
	LOAD(SECOND, R15, DX)                                  \
	ZEROS(R15, DX)                                         \
	ANDQ    nest_highs(NEST), R15                          \
	CMPQ    AX, R15                                        \
	CMOVQCS R15, AX                                        \
	CMOVQCS SECOND, FIRST                                  \
	BLSIQ   AX, AX                                         \
	MOVL    FIRST, CX                                      \
	ANDL    $7, CX                                         \
	SHLXQ   CX, PRINT, PRINT                               \
	MOVQ    (nest_nestShape+nestShape_printBits)(NEST), CX \
	DECL    CX                                             \
	SHRXQ   CX, AX, AX                                     \
	IMULQ   AX, PRINT                                      \
	SHRQ    $3, FIRST                                      \
	ORQ     PRINT, (BASE)(FIRST*1)

#define HASH_KEY \
	MOVQ nest_hasher(NEST), STATE \
	LOAD_AT                       \
	HASH                          \
	NEST_SETUP

// func hasNestAt(n *nest, key unsafe.Pointer, size uintptr) bool
TEXT ·hasNestAt(SB), NOSPLIT, $0-25
	MOVQ n+0(FP), NEST
	IF_TWIN(twin)
	CMPQ (nest_overflow+overflow_homeless)(NEST), $0
	JNE  twin
	HASH_KEY
	HAS(ret+24(FP))
	RET

twin:
	JMP ·hasNestAtPortable(SB)
	HASH_AT_RARE(nest_sign(NEST))

// func addNestAt(n *nest, key unsafe.Pointer, size uintptr)
TEXT ·addNestAt(SB), NOSPLIT, $0-24
	MOVQ  n+0(FP), NEST
	IF_TWIN(twin)
	INCQ  nest_keys(NEST)
	HASH_KEY
	PUSH
	TESTQ AX, AX
	JEQ   full
	RET

full:
	JMP ·makeRoomAt(SB)

twin:
	JMP ·addNestAtPortable(SB)
	HASH_AT_RARE(nest_sign(NEST))

// func hasNestHashes(n *nest, hashes, ahead []uint64, out []bool)
TEXT ·hasNestHashes(SB), NOSPLIT, $0-80
	MOVQ n+0(FP), NEST
	IF_TWIN(twin)
	MOVQ out_base+56(FP), OUT
	BATCH_SETUP
	NEST_SETUP
	EACH_HASH(hash, fetched, FETCH, HAS((OUT)(INDEX*1)))

done:
	RET

twin:
	JMP ·hasNestHashesPortable(SB)

// Each hash is written to OUT, which moves on only if the buckets were full.
#define PUSH_OR_LEAVE \
	MOVQ    AX, (OUT)  \
	PUSH               \
	LEAQ    8(OUT), DX \
	TESTQ   AX, AX     \
	CMOVQEQ DX, OUT

// func pushNestHashes(n *nest, hashes, ahead []uint64, left *[chunkKeys]uint64) int
TEXT ·pushNestHashes(SB), NOSPLIT, $0-72
	MOVQ n+0(FP), NEST
	IF_TWIN(twin)
	MOVQ left+56(FP), OUT
	BATCH_SETUP
	NEST_SETUP
	ADDQ COUNT, nest_keys(NEST)
	EACH_HASH(hash, fetched, FETCH, PUSH_OR_LEAVE)

done:
	SUBQ left+56(FP), OUT
	SHRQ $3, OUT
	MOVQ OUT, ret+64(FP)
	RET

twin:
	JMP ·pushNestHashesPortable(SB)

// func fetchNest(n *nest, hashes []uint64)
TEXT ·fetchNest(SB), NOSPLIT, $0-32
	MOVQ n+0(FP), NEST
	IF_TWIN(twin)
	FETCH_SETUP
	NEST_SETUP
	EACH_FETCH(hash, FETCH)

done:
	RET

twin:
	JMP ·fetchNestPortable(SB)
