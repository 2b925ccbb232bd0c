//go:build !purego && !race

#include "go_asm.h"
#include "textflag.h"
#include "hash_amd64.h"
#include "kernel_amd64.h"

// Setting and testing bits, as table.go describes. The macros take the hash in
// AX, and share registers with those of hash_amd64.h, which are done by then.

#define TABLE       DI
#define BASE        SI
#define LEFT        CX // lines of this key still to visit
#define STIRRED     BX

// Where in the stirred hash each word's bit number starts.
#define FIELD(i) DATA fields<>+(8*i)(SB)/8, $(const_firstField+const_fieldBits*i)
FIELD(0)
FIELD(1)
FIELD(2)
FIELD(3)
FIELD(4)
FIELD(5)
FIELD(6)
FIELD(7)
GLOBL fields<>(SB), RODATA|NOPTR, $64

DATA stir<>(SB)/8, $const_stir
GLOBL stir<>(SB), RODATA|NOPTR, $8
DATA one<>(SB)/8, $1
GLOBL one<>(SB), RODATA|NOPTR, $8
DATA low6<>(SB)/8, $63
GLOBL low6<>(SB), RODATA|NOPTR, $8

#define TABLE_SETUP MOVQ (table_memory+memory_bytes)(TABLE), BASE

// Most tables have one line a key, and take code without the loop over lines.
#define IF_MANY_LINES(label) \
	CMPQ (table_shape+shape_linesPerKey)(TABLE), $1 \
	JNE  label

// Leaves the line of the hash in AX at (BASE)(DX*1).
#define FIND_LINE \
	MULQ (table_shape+shape_lines)(TABLE) \
	SHLQ $6, DX

#define ONE_LINE(visit) \
	MOVQ  AX, STIRRED         \
	FIND_LINE                 \
	IMULQ stir<>(SB), STIRRED \
	visit

#define EACH_LINE(loop, visit) \
	MOVQ  (table_shape+shape_linesPerKey)(TABLE), LEFT \
loop:                                                  \
	ONE_LINE(visit)                                    \
	MOVQ  STIRRED, AX                                  \
	IMULQ stir<>(SB), AX                               \
	DECQ  LEFT                                         \
	JNE   loop

#define FETCH_LINE PREFETCHT0 (BASE)(DX*1)

#define FETCH_ONE \
	FIND_LINE \
	FETCH_LINE

// AVX-512: a register is a line, and a rotation needs no mask on its count.
// Z16 and above need no VZEROUPPER.

#define ZFIELDS  Z16
#define ZONES    Z17
#define ZBITS    Z18
#define ZMISSING Z19

#define SETUP_512 \
	VMOVDQU64    fields<>(SB), ZFIELDS \
	VPBROADCASTQ one<>(SB), ZONES

#define BITS_512 \
	VPBROADCASTQ STIRRED, ZBITS        \
	VPSRLVQ      ZFIELDS, ZBITS, ZBITS \
	VPROLVQ      ZBITS, ZONES, ZBITS

#define SET_LINE_512 \
	BITS_512                             \
	VPORQ     (BASE)(DX*1), ZBITS, ZBITS \
	VMOVDQU64 ZBITS, (BASE)(DX*1)

// ZMISSING |= ZBITS &^ line
#define TEST_LINE_512 \
	BITS_512 \
	VPTERNLOGQ $0xf4, (BASE)(DX*1), ZBITS, ZMISSING

#define SET_ONE_512  ONE_LINE(SET_LINE_512)
#define SET_MANY_512 EACH_LINE(line512, SET_LINE_512)

#define HAS_ONE_512(result) \
	ONE_LINE(BITS_512)                \
	VPTESTNMQ (BASE)(DX*1), ZBITS, K1 \
	KORTESTB  K1, K1                  \
	SETEQ     result

#define HAS_MANY_512(result) \
	VPXORQ   X19, X19, X19            \
	EACH_LINE(line512, TEST_LINE_512) \
	VPTESTMQ ZMISSING, ZMISSING, K1   \
	KORTESTB K1, K1                   \
	SETEQ    result

// AVX2: two registers are a line.

#define YFIELDS0 Y0
#define YFIELDS1 Y1
#define YONES    Y2
#define YLOW6    Y3
#define YBITS0   Y4
#define YBITS1   Y5
#define YLINE    Y6
#define YMISSING Y7

#define SETUP_256 \
	VMOVDQU      fields<>+0(SB), YFIELDS0  \
	VMOVDQU      fields<>+32(SB), YFIELDS1 \
	VPBROADCASTQ one<>(SB), YONES          \
	VPBROADCASTQ low6<>(SB), YLOW6

#define HALF_BITS(fields, bits) \
	VPSRLVQ fields, YBITS1, bits \
	VPAND   YLOW6, bits, bits    \
	VPSLLVQ bits, YONES, bits

#define BITS_256 \
	VMOVQ        STIRRED, X5    \
	VPBROADCASTQ X5, YBITS1     \
	HALF_BITS(YFIELDS0, YBITS0) \
	HALF_BITS(YFIELDS1, YBITS1)

#define SET_HALF(at, bits) \
	VPOR    at(BASE)(DX*1), bits, bits \
	VMOVDQU bits, at(BASE)(DX*1)

#define MISSING_HALF(at, bits) \
	VMOVDQU at(BASE)(DX*1), YLINE \
	VPANDN  bits, YLINE, bits

#define SET_LINE_256 \
	BITS_256            \
	SET_HALF(0, YBITS0) \
	SET_HALF(32, YBITS1)

// YBITS0 = the key's bits that the line lacks
#define MISSING_256 \
	BITS_256                 \
	MISSING_HALF(0, YBITS0)  \
	MISSING_HALF(32, YBITS1) \
	VPOR YBITS1, YBITS0, YBITS0

#define TEST_LINE_256 \
	MISSING_256 \
	VPOR YBITS0, YMISSING, YMISSING

#define SET_ONE_256  ONE_LINE(SET_LINE_256)
#define SET_MANY_256 EACH_LINE(line256, SET_LINE_256)

#define HAS_ONE_256(result) \
	ONE_LINE(MISSING_256) \
	VPTEST YBITS0, YBITS0 \
	SETEQ  result

#define HAS_MANY_256(result) \
	VPXOR  YMISSING, YMISSING, YMISSING \
	EACH_LINE(line256, TEST_LINE_256)   \
	VPTEST YMISSING, YMISSING           \
	SETEQ  result

// Ends a function: runs the body for the active kernel and the table's lines a
// key, and returns; or passes the function's arguments on to its portable twin.
#define RUN(one512, many512, one256, many256, twin) \
	CHOOSE(use256, usePortable) \
	TABLE_SETUP                 \
	SETUP_512                   \
	IF_MANY_LINES(lines512)     \
	one512                      \
done:                           \
	RET                         \
lines512:                       \
	many512                     \
	RET                         \
use256:                         \
	TABLE_SETUP                 \
	SETUP_256                   \
	IF_MANY_LINES(lines256)     \
	one256                      \
	VZEROUPPER                  \
	RET                         \
lines256:                       \
	many256                     \
	VZEROUPPER                  \
	RET                         \
usePortable:                    \
	JMP twin(SB)

#define ALL_ONE_512(visit)  EACH_HASH(hash1, fetched1, FETCH_ONE, visit)
#define ALL_MANY_512(visit) EACH_HASH(hash2, fetched2, EACH_LINE(fetch512, FETCH_LINE), visit)
#define ALL_ONE_256(visit)  EACH_HASH(hash3, fetched3, FETCH_ONE, visit)
#define ALL_MANY_256(visit) EACH_HASH(hash4, fetched4, EACH_LINE(fetch256, FETCH_LINE), visit)

#define RUN_ALL(one512, many512, one256, many256, twin) \
	RUN(ALL_ONE_512(one512), ALL_MANY_512(many512), ALL_ONE_256(one256), ALL_MANY_256(many256), twin)

// These take RUN or RUN_ALL as run.
#define RUN_HAS(run, out, twin) run(HAS_ONE_512(out), HAS_MANY_512(out), HAS_ONE_256(out), HAS_MANY_256(out), twin)
#define RUN_SET(run, twin)      run(SET_ONE_512, SET_MANY_512, SET_ONE_256, SET_MANY_256, twin)

// The body of a function that hashes one key, and then does run.
#define RUN_AT(run) \
	MOVQ t+0(FP), TABLE             \
	MOVQ table_hasher(TABLE), STATE \
	LOAD_AT                         \
	HASH                            \
	run                             \
	HASH_AT_RARE(table_sign(TABLE))

// func hasAt(t *table, key unsafe.Pointer, size uintptr) bool
TEXT ·hasAt(SB), NOSPLIT, $0-25
	RUN_AT(RUN_HAS(RUN, ret+24(FP), ·hasAtPortable))

// func setAt(t *table, key unsafe.Pointer, size uintptr)
TEXT ·setAt(SB), NOSPLIT, $0-24
	RUN_AT(RUN_SET(RUN, ·setAtPortable))

// func hasHash(t *table, hash uint64) bool
TEXT ·hasHash(SB), NOSPLIT, $0-17
	MOVQ t+0(FP), TABLE
	MOVQ hash+8(FP), AX
	RUN_HAS(RUN, ret+16(FP), ·hasHashPortable)

// func setHash(t *table, hash uint64)
TEXT ·setHash(SB), NOSPLIT, $0-16
	MOVQ t+0(FP), TABLE
	MOVQ hash+8(FP), AX
	RUN_SET(RUN, ·setHashPortable)

// func hasHashes(t *table, hashes, ahead []uint64, out []bool)
TEXT ·hasHashes(SB), NOSPLIT, $0-80
	MOVQ t+0(FP), TABLE
	BATCH_SETUP
	MOVQ out_base+56(FP), OUT
	RUN_HAS(RUN_ALL, (OUT)(INDEX*1), ·hasHashesPortable)

// func setHashes(t *table, hashes, ahead []uint64)
TEXT ·setHashes(SB), NOSPLIT, $0-56
	MOVQ t+0(FP), TABLE
	BATCH_SETUP
	RUN_SET(RUN_ALL, ·setHashesPortable)

// func fetchHashes(t *table, hashes []uint64)
TEXT ·fetchHashes(SB), NOSPLIT, $0-32
	MOVQ t+0(FP), TABLE
	FETCH_SETUP
	TABLE_SETUP
	EACH_FETCH(hash, EACH_LINE(line, FETCH_LINE))

done:
	RET

// No vector instruction is atomic. The widest that is takes two words, for about
// the price of one, and needs AX, BX, CX and DX.

#define LINE       R9
#define SAVED_HASH R10
#define SAVED_LEFT R11
#define NUMBER0    R12
#define NUMBER1    R13

#define ATOMIC_PAIR(i, retry) \
	MOVQ       SAVED_HASH, NUMBER0                                \
	MOVQ       SAVED_HASH, NUMBER1                                \
	SHRQ       $(const_firstField+const_fieldBits*i), NUMBER0     \
	SHRQ       $(const_firstField+const_fieldBits*(i+1)), NUMBER1 \
	MOVQ       (8*i)(LINE), AX                                    \
	MOVQ       (8*i+8)(LINE), DX                                  \
retry:                                                            \
	MOVQ       AX, BX                                             \
	MOVQ       DX, CX                                             \
	BTSQ       NUMBER0, BX                                        \
	BTSQ       NUMBER1, CX                                        \
	LOCK                                                          \
	CMPXCHG16B (8*i)(LINE)                                        \
	JNE        retry

#define ATOMIC_LINE \
	LEAQ (BASE)(DX*1), LINE  \
	MOVQ STIRRED, SAVED_HASH \
	MOVQ LEFT, SAVED_LEFT    \
	ATOMIC_PAIR(0, retry0)   \
	ATOMIC_PAIR(2, retry2)   \
	ATOMIC_PAIR(4, retry4)   \
	ATOMIC_PAIR(6, retry6)   \
	MOVQ SAVED_HASH, STIRRED \
	MOVQ SAVED_LEFT, LEFT

// func setHashAtomic(t *table, hash uint64)
TEXT ·setHashAtomic(SB), NOSPLIT, $0-16
	CMPB ·active(SB), $const_portable
	JEQ  usePortable
	MOVQ t+0(FP), TABLE
	MOVQ hash+8(FP), AX
	TABLE_SETUP
	EACH_LINE(line, ATOMIC_LINE)
	RET

usePortable:
	JMP ·setHashAtomicPortable(SB)
