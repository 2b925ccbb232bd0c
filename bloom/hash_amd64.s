//go:build !purego && !race

#include "go_asm.h"
#include "textflag.h"
#include "hash_amd64.h"

// Hashing of batches. With AVX-512 it takes eight keys at once, one in each
// 64-bit lane, under the names of hasher.sum. It keeps to Z16 and above, which
// need no VZEROUPPER.

#define OUT    DI
#define COUNT  R13
#define HEADER R14
#define AHEAD  R12 // shared with REST

#define VA       Z16
#define VB       Z17
#define VBLOCK0  Z18
#define VBLOCK1  Z19
#define T0       Z20
#define T1       Z21
#define T2       Z22
#define T3       Z23
#define VLEN     Z24
#define VSEED    Z25
#define VSECRET0 Z26
#define VSECRET1 Z27
#define LENGTHS  Z28
#define EVENS    Z29
#define ODDS     Z30
#define LOWS     K5 // the low half of each lane
#define HIGHS    K6
#define LAST3    K7 // lanes 5 to 7

#define XOR3 $0x96 // for VPTERNLOG
#define SWAP $0xb1 // for VPSHUFD: the halves of each lane

// Lane numbers for VPERMT2Q, a byte each.
DATA evens<>(SB)/8, $0x0e0a06020c080400
GLOBL evens<>(SB), RODATA|NOPTR, $8
DATA odds<>(SB)/8, $0x0f0b07030d090501
GLOBL odds<>(SB), RODATA|NOPTR, $8

// Where the lengths are among eight string headers, and among eight slice
// headers: five in the first 128 bytes, and three in the last 64.
DATA lengths<>+0(SB)/8, $0x0705030907050301
DATA lengths<>+8(SB)/8, $0x0603000d0a070401
GLOBL lengths<>(SB), RODATA|NOPTR, $16

DATA limits<>+0(SB)/8, $16
DATA limits<>+8(SB)/8, $const_maxShortKey
GLOBL limits<>(SB), RODATA|NOPTR, $16

#define SPLAT(value, to) \
	MOVQ         value, AX \
	VPBROADCASTQ AX, to

#define MASK(value, to) \
	MOVL  value, AX \
	KMOVW AX, to

#define VECTOR_SETUP \
	VPBROADCASTQ h+0(FP), VSEED     \
	SPLAT($const_secret0, VSECRET0) \
	SPLAT($const_secret1, VSECRET1) \
	MASK($0x5555, LOWS)             \
	MASK($0xaaaa, HIGHS)

// x, y = the low and high halves of x * y, from four 32-bit products.
#define MUL128(x, y) \
	VPSRLQ      $32, x, T0         \
	VPSRLQ      $32, y, T1         \
	VPMULUDQ    x, T1, T2          \
	VPMULUDQ    y, x, x            \
	VPMULUDQ    T0, y, T3          \
	VPMULUDQ    T0, T1, y          \
	VPSRLQ      $32, x, T0         \
	VPADDQ      T0, T3, T3         \
	VMOVDQA32.Z T3, LOWS, T0       \
	VPADDQ      T0, T2, T2         \
	VPSRLQ      $32, T3, T3        \
	VPADDQ      T3, y, y           \
	VPSHUFD     SWAP, T2, HIGHS, x \
	VPSRLQ      $32, T2, T2        \
	VPADDQ      T2, y, y

// VA = finish(VA, VB, VLEN)
#define FINISH_EIGHT \
	VPXORQ     VSECRET1, VA, VA         \
	MUL128(VA, VB)                      \
	VPTERNLOGQ XOR3, VSECRET0, VLEN, VA \
	VPXORQ     VSECRET1, VB, VB         \
	MUL128(VA, VB)                      \
	VPXORQ     VB, VA, VA

// Starts to load a later key, and the header of one later still. The processor's
// own prefetching falls behind once a large table's misses compete with it.
#define FETCH_KEY \
	MOVQ       (HEADER)(AHEAD*1), KEY \
	PREFETCHT0 (KEY)

#define FETCH_HEADERS(at) PREFETCHT0 (3*const_chunkKeys*24+at)(HEADER)

// Loads a key as the words of shortKeyTables.shuffles. The mask keeps the load from
// touching, or faulting on, any byte past the key.
#define LOAD_KEY(to) \
	FETCH_KEY                                              \
	MOVQ       (HEADER), KEY                               \
	MOVQ       8(HEADER), LEN                              \
	ADDQ       BX, HEADER                                  \
	KMOVD      shortKeyTables_masks(TABLES)(LEN*4), K1     \
	SHLL       $5, LEN                                     \
	VMOVDQU8.Z (KEY), K1, to                               \
	VMOVDQU8   shortKeyTables_shuffles(TABLES)(LEN*1), Y31 \
	VPERMB     to, Y31, to

#define LOAD_PAIR(low, both) \
	LOAD_KEY(low) \
	LOAD_KEY(Y19) \
	VINSERTI64X4 $1, Y19, both, both

// Of the four keys in x and y, even gets words 0 then 2, and x words 1 then 3.
#define DEAL(x, y, even) \
	VMOVDQA64 x, even        \
	VPERMT2Q  y, EVENS, even \
	VPERMT2Q  y, ODDS, x

// func sumAt(h hasher, key unsafe.Pointer, size uintptr, sign signBit) uint64
TEXT ·sumAt(SB), NOSPLIT, $0-40
	MOVQ h+0(FP), STATE
	LOAD_AT
	HASH
	MOVQ STATE, ret+32(FP)
	RET
	HASH_AT_RARE(sign+24(FP))

// func sumStrings(h hasher, first unsafe.Pointer, stride uintptr, hashes []uint64, ahead uintptr)
TEXT ·sumStrings(SB), NOSPLIT, $8-56
	MOVQ first+8(FP), HEADER
	MOVQ hashes_base+24(FP), OUT
	MOVQ hashes_len+32(FP), COUNT
	HASH_SETUP
	CMPQ COUNT, $8
	JCS  remainder
	CMPB ·active(SB), $const_avx512
	JNE  remainder

	VECTOR_SETUP
	MASK($0xe0, LAST3)
	VPMOVZXBQ evens<>(SB), EVENS
	VPMOVZXBQ odds<>(SB), ODDS
	LEAQ      lengths<>(SB), AX
	ADDQ      stride+16(FP), AX
	VPMOVZXBQ -16(AX), LENGTHS

eight:
	MOVQ         stride+16(FP), BX
	VMOVDQU64    (HEADER), VLEN
	VPERMT2Q     64(HEADER), LENGTHS, VLEN
	VPERMQ       -64(HEADER)(BX*8), LENGTHS, LAST3, VLEN
	VPCMPUQ.BCST $6, limits<>+8(SB), VLEN, K2 // greater
	KORTESTB     K2, K2
	JNE          long
	VPCMPUQ.BCST $6, limits<>+0(SB), VLEN, K2

	MOVQ ahead+48(FP), AHEAD
	FETCH_HEADERS(0)
	FETCH_HEADERS(64)
	FETCH_HEADERS(128)
	LOAD_PAIR(Y20, T0)
	LOAD_PAIR(Y21, T1)
	LOAD_PAIR(Y22, T2)
	LOAD_PAIR(Y23, T3)
	DEAL(T0, T1, VA)
	DEAL(T2, T3, VB)
	VSHUFI64X2 $0x44, VB, VA, VBLOCK0
	VSHUFI64X2 $0xee, VB, VA, VA
	VSHUFI64X2 $0x44, T2, T0, VBLOCK1
	VSHUFI64X2 $0xee, T2, T0, VB

	// Only keys of more than 16 bytes mix their first 16 into the state.
	VPXORQ    VSECRET1, VBLOCK0, VBLOCK0
	VPXORQ    VSEED, VBLOCK1, VBLOCK1
	MUL128(VBLOCK0, VBLOCK1)
	VMOVDQA64 VSEED, T0
	VPXORQ    VBLOCK0, VBLOCK1, K2, T0
	VPXORQ    T0, VB, VB
	FINISH_EIGHT
	VMOVDQU64 VA, (OUT)
	ADDQ      $64, OUT
	SUBQ      $8, COUNT

next:
	CMPQ COUNT, $8
	JCC  eight

remainder:
	TESTQ COUNT, COUNT
	JEQ   done
	MOVQ  COUNT, AX
	JMP   singly

long:
	MOVL $8, AX

singly: // hashes the next AX keys one by one
	SUBQ AX, COUNT
	LEAQ (OUT)(AX*8), AX
	MOVQ AX, stop-8(SP)

one:
	MOVQ ahead+48(FP), AHEAD
	FETCH_KEY
	FETCH_HEADERS(0)
	MOVQ 8(HEADER), LEN
	CMPQ LEN, $64
	JHI  fetchRest

fetched:
	MOVQ (HEADER), KEY
	ADDQ stride+16(FP), HEADER
	MOVQ h+0(FP), STATE
	HASH
	MOVQ STATE, (OUT)
	ADDQ $8, OUT
	CMPQ OUT, stop-8(SP)
	JNE  one
	JMP  next

done:
	RET

fetchRest: // on the guess that the later key is as long as this one
	MOVL    $512, DX
	CMPQ    LEN, DX
	CMOVQCS LEN, DX
	ADDQ    KEY, DX

fetchLine:
	ADDQ       $64, KEY
	PREFETCHT0 (KEY)
	CMPQ       KEY, DX
	JCS        fetchLine
	JMP        fetched

	HASH_RARE

// func sumIntegers(h hasher, first *uint64, hashes []uint64)
TEXT ·sumIntegers(SB), NOSPLIT, $0-40
	MOVQ first+8(FP), KEY
	MOVQ hashes_base+16(FP), OUT
	MOVQ hashes_len+24(FP), COUNT
	VECTOR_SETUP
	SPLAT($8, VLEN)
	HASH_SETUP

eight:
	MOVL        $8, LEN
	CMPQ        COUNT, LEN
	CMOVQLT     COUNT, LEN
	KMOVW       shortKeyTables_masks(TABLES)(LEN*4), K1
	PREFETCHT0  (3*const_chunkKeys*8)(KEY)
	VMOVDQU64.Z (KEY), K1, VB
	VPSHUFD     SWAP, VB, VA
	VPXORQ      VSEED, VB, VB
	FINISH_EIGHT
	VMOVDQU64   VA, K1, (OUT)
	ADDQ        $64, KEY
	ADDQ        $64, OUT
	SUBQ        $8, COUNT
	JGT         eight
	RET
