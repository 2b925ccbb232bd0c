//go:build !purego && !race

#include "go_asm.h"
#include "textflag.h"
#include "hash_amd64.h"

// The default scheme on bits and on counters. The macros take the hash in DX, and
// share registers with those of hash_amd64.h, which are done by then.

#define CELLS DI
#define BASE  SI
#define LEFT  CX // probes still to make
#define AT    R9 // a cell's lowest bit, counted from the start of the table
#define WORD  BX
#define SIX   R12
#define ALL   R13 // 1 until a clear cell is found

DATA stir<>(SB)/8, $const_stir
GLOBL stir<>(SB), RODATA|NOPTR, $8

#define IF_PORTABLE(label) \
	CMPB ·active(SB), $const_portable \
	JEQ  label

// These set AT and WORD for the next probe, and step the hash on.

#define NEXT_BIT \
	MULXQ (cells_layout+layout_m)(CELLS), AT, AT \
	IMULQ stir<>(SB), DX                         \
	SHRXQ SIX, AT, WORD

#define NEXT_COUNTER \
	MULXQ (cells_layout+layout_m)(CELLS), AT, AT \
	IMULQ stir<>(SB), DX                         \
	SHLQ  $2, AT                                 \
	SHRXQ SIX, AT, WORD

#define MARK_BIT \
	NEXT_BIT          \
	SHLXQ AT, ALL, AX \
	ORQ   AX, (BASE)(WORD*8)

#define TEST_BIT \
	NEXT_BIT                     \
	SHRXQ AT, (BASE)(WORD*8), AX \
	ANDL  AX, ALL

#define READ_COUNTER \
	NEXT_COUNTER                 \
	SHRXQ AT, (BASE)(WORD*8), AX \
	ANDL  $const_counterFull, AX

#define MARK_COUNTER \
	READ_COUNTER                 \
	CMPL  AX, $const_counterFull \
	SETNE AX                     \
	SHLXQ AT, AX, AX             \
	ADDQ  AX, (BASE)(WORD*8)

#define TEST_COUNTER \
	READ_COUNTER \
	CMOVLEQ AX, ALL

#define FETCH(next) \
	next \
	PREFETCHT0 (BASE)(WORD*8)

#define EACH_PROBE(loop, visit) \
loop:         \
	visit     \
	DECQ LEFT \
	JNE  loop

// Tests probeRun cells at a time, until one is clear. The first two arguments are
// names for its labels.
#define TEST_PROBES(run, loop, visit, result) \
	MOVQ    LEFT, R10             \
run:                              \
	MOVL    $const_probeRun, LEFT \
	CMPQ    R10, LEFT             \
	CMOVQLT R10, LEFT             \
	EACH_PROBE(loop, visit)       \
	MOVB    ALL, result           \
	SUBQ    $const_probeRun, R10  \
	JLE     done                  \
	TESTL   ALL, ALL              \
	JNE     run

// Ends a function: runs the body for the kind of cell, and returns.
#define RUN(bits, counters) \
	MOVQ (cells_memory+memory_bytes)(CELLS), BASE               \
	MOVQ (cells_layout+layout_k)(CELLS), LEFT                   \
	MOVL $6, SIX                                                \
	MOVL $1, ALL                                                \
	CMPB (cells_layout+layout_kind)(CELLS), $const_KindCounting \
	JEQ  useCounters                                            \
	bits                                                        \
	RET                                                         \
useCounters:                                                    \
	counters                                                    \
done:                                                           \
	RET

#define RUN_MARK RUN(EACH_PROBE(bit, MARK_BIT), EACH_PROBE(counter, MARK_COUNTER))

#define RUN_TEST(result) \
	RUN(TEST_PROBES(bitRun, bit, TEST_BIT, result), TEST_PROBES(counterRun, counter, TEST_COUNTER, result))

// The body of a function that hashes one key, and then does run.
#define RUN_AT(run, twin) \
	MOVQ c+0(FP), CELLS                                            \
	CMPB (cells_layout+layout_scheme)(CELLS), $const_SchemeDefault \
	JNE  usePortable                                               \
	IF_PORTABLE(usePortable)                                       \
	MOVQ cells_hasher(CELLS), STATE                                \
	LOAD_AT                                                        \
	HASH                                                           \
	MOVQ STATE, DX                                                 \
	run                                                            \
usePortable:                                                       \
	JMP  twin(SB)                                                  \
	HASH_AT_RARE(cells_sign(CELLS))

#define RUN_HASH(run, twin) \
	IF_PORTABLE(usePortable) \
	MOVQ c+0(FP), CELLS      \
	MOVQ hash+8(FP), DX      \
	run                      \
usePortable:                 \
	JMP  twin(SB)

// func addCellAt(c *cells, key unsafe.Pointer, size uintptr)
TEXT ·addCellAt(SB), NOSPLIT, $0-24
	RUN_AT(RUN_MARK, ·addCellAtPortable)

// func hasCellAt(c *cells, key unsafe.Pointer, size uintptr) bool
TEXT ·hasCellAt(SB), NOSPLIT, $0-25
	RUN_AT(RUN_TEST(ret+24(FP)), ·hasCellAtPortable)

// func markCells(c *cells, hash uint64)
TEXT ·markCells(SB), NOSPLIT, $0-16
	RUN_HASH(RUN_MARK, ·markCellsPortable)

// func testCells(c *cells, hash uint64) bool
TEXT ·testCells(SB), NOSPLIT, $0-17
	RUN_HASH(RUN_TEST(ret+16(FP)), ·testCellsPortable)

#define RUN_FETCH RUN(EACH_PROBE(bit, FETCH(NEXT_BIT)), EACH_PROBE(counter, FETCH(NEXT_COUNTER)))

// func fetchCells(c *cells, hash uint64)
TEXT ·fetchCells(SB), NOSPLIT, $0-16
	RUN_HASH(RUN_FETCH, ·fetchCellsPortable)
