//go:build !purego && !race

#include "go_asm.h"
#include "textflag.h"

// Setting and testing bits with NEON, as table.go describes.

#define TABLE      R0
#define HASH       R1
#define BASE       R2
#define LINES      R3
#define PER_KEY    R4
#define STIR       R5
#define LEFT       R6 // lines of this key still to visit
#define LINE       R7
#define HASHES     R8
#define COUNT      R9
#define OUT        R10
#define RESULT     R11
#define TMP        R12
#define AHEAD      R13
#define AHEAD_LEFT R14

// V0 to V3 hold a line, V4 to V7 its eight bit numbers, and V16 to V19 the
// shifts that extract those.
#define STIRRED   V20
#define LOW6      V21
#define ALL       V22 // its lanes' top bits are set while every bit tested was
#define ONES      V23
#define ONES_N    23
#define STIRRED_N 20

// Vd.2D = Vn.2D shifted left by Vm.2D, or right where that is negative. Go's
// assembler lacks this instruction, so it takes register numbers.
#define USHL(m, n, d) WORD $(0x6ee04400 | (m)<<16 | (n)<<5 | (d))

#define FIELD(i) DATA fields<>+(8*i)(SB)/8, $(-const_firstField-const_fieldBits*i)
FIELD(0)
FIELD(1)
FIELD(2)
FIELD(3)
FIELD(4)
FIELD(5)
FIELD(6)
FIELD(7)
GLOBL fields<>(SB), RODATA|NOPTR, $64

#define TABLE_SETUP \
	MOVD t+0(FP), TABLE                                  \
	MOVD (table_memory+memory_bytes)(TABLE), BASE        \
	MOVD (table_shape+shape_lines)(TABLE), LINES         \
	MOVD (table_shape+shape_linesPerKey)(TABLE), PER_KEY \
	MOVD $const_stir, STIR

// Starts a function, or passes its arguments on to its portable twin.
#define SETUP(twin) \
	MOVBU ·active(SB), TMP                        \
	CBNZ  TMP, useNEON                            \
	JMP   twin(SB)                                \
useNEON:                                          \
	TABLE_SETUP                                   \
	MOVD  $fields<>(SB), TMP                      \
	VLD1  (TMP), [V16.D2, V17.D2, V18.D2, V19.D2] \
	VMOVI $63, LOW6.B16                           \
	MOVD  $1, TMP                                 \
	VDUP  TMP, ONES.D2

// Runs visit for each line of the key, with HASH stirred.
#define EACH_LINE(loop, visit) \
	MOVD  PER_KEY, LEFT       \
loop:                         \
	UMULH LINES, HASH, LINE   \
	MUL   STIR, HASH          \
	ADD   LINE<<6, BASE, LINE \
	visit                     \
	MUL   STIR, HASH          \
	SUB   $1, LEFT            \
	CBNZ  LEFT, loop

#define FETCH_LINE PRFM (LINE), PLDL1KEEP

// Runs visit for each of hashes, and prefetches for each of ahead.
#define EACH_HASH(visit) \
	MOVD   hashes_base+8(FP), HASHES    \
	MOVD   hashes_len+16(FP), COUNT     \
	MOVD   ahead_base+32(FP), AHEAD     \
	MOVD   ahead_len+40(FP), AHEAD_LEFT \
	CBZ    COUNT, done                  \
hash:                                   \
	CBZ    AHEAD_LEFT, fetched          \
	SUB    $1, AHEAD_LEFT               \
	MOVD.P 8(AHEAD), HASH               \
	EACH_LINE(fetch, FETCH_LINE)        \
fetched:                                \
	MOVD.P 8(HASHES), HASH              \
	visit                               \
	SUB    $1, COUNT                    \
	CBNZ   COUNT, hash                  \
done:

// Loads the line, and runs step for each pair of its words. A shift reads only
// the low byte of its count, so the bit numbers need no wider mask.
#define EACH_PAIR(from, step) \
	VDUP from, STIRRED.D2                     \
	VLD1 (LINE), [V0.D2, V1.D2, V2.D2, V3.D2] \
	PAIR(0, V0, V4, step)                     \
	PAIR(1, V1, V5, step)                     \
	PAIR(2, V2, V6, step)                     \
	PAIR(3, V3, V7, step)

#define PAIR(i, words, numbers, step) \
	USHL(16+i, STIRRED_N, 4+i)              \
	VAND LOW6.B16, numbers.B16, numbers.B16 \
	step(i, words, numbers)

#define SET_PAIR(i, words, numbers) \
	USHL(4+i, ONES_N, 4+i) \
	VORR numbers.B16, words.B16, words.B16

#define SET_LINE \
	EACH_PAIR(HASH, SET_PAIR) \
	VST1 [V0.D2, V1.D2, V2.D2, V3.D2], (LINE)

// The complement of a bit number is the shift that brings that bit to the top.
#define TEST_PAIR(i, words, numbers) \
	USHL(4+i, i, i) \
	VAND words.B16, ALL.B16, ALL.B16

#define TEST_LINE \
	MVN HASH, TMP \
	EACH_PAIR(TMP, TEST_PAIR)

#define SET EACH_LINE(line, SET_LINE)

#define HAS \
	VMOVI $0xff, ALL.B16       \
	EACH_LINE(line, TEST_LINE) \
	VMOV  ALL.D[0], RESULT     \
	VMOV  ALL.D[1], TMP        \
	AND   TMP, RESULT          \
	LSR   $63, RESULT

#define HAS_TO_OUT \
	HAS \
	MOVB.P RESULT, 1(OUT)

// func hasHash(t *table, hash uint64) bool
TEXT ·hasHash(SB), NOSPLIT, $0-17
	SETUP(·hasHashPortable)
	MOVD hash+8(FP), HASH
	HAS
	MOVB RESULT, ret+16(FP)
	RET

// func setHash(t *table, hash uint64)
TEXT ·setHash(SB), NOSPLIT, $0-16
	SETUP(·setHashPortable)
	MOVD hash+8(FP), HASH
	SET
	RET

// func hasHashes(t *table, hashes, ahead []uint64, out []bool)
TEXT ·hasHashes(SB), NOSPLIT, $0-80
	SETUP(·hasHashesPortable)
	MOVD out_base+56(FP), OUT
	EACH_HASH(HAS_TO_OUT)
	RET

// func setHashes(t *table, hashes, ahead []uint64)
TEXT ·setHashes(SB), NOSPLIT, $0-56
	SETUP(·setHashesPortable)
	EACH_HASH(SET)
	RET
