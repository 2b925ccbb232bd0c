//go:build !purego && !race

#include "go_asm.h"
#include "textflag.h"

#define table DI
#define m     SI
#define k     CX
#define sum   BX
#define step  R8
#define at    R9
#define word  AX

#define SETUP \
	MOVQ  first+0(FP), table       \
	MOVQ  cells+8(FP), m           \
	MOVQ  probes+16(FP), k         \
	MOVQ  hash+24(FP), sum         \
	MOVQ  $const_scramble, R10     \
	MOVL  $32, R11                 \
	MOVL  $6, R12                  \
	MOVL  $1, R13                  \
	RORXQ $32, sum, step           \
	IMULQ R10, step                \
	ORQ   $1, step

// SCATTER sets at to scatter(sum, m) and word to at/64, and steps sum on.
#define SCATTER \
	SHRXQ R11, sum, DX  \
	XORQ  sum, DX       \
	IMULQ R10, DX       \
	MULXQ m, at, at     \
	SHRXQ R12, at, word \
	ADDQ  step, sum

// func setBits(first unsafe.Pointer, cells, probes, hash uint64)
TEXT ·setBits(SB), NOSPLIT, $0-32
	SETUP

loop:
	SCATTER
	SHLXQ at, R13, DX
	ORQ   DX, (table)(word*8)
	DECQ  k
	JNZ   loop
	RET

// func testBits(first unsafe.Pointer, cells, probes, hash uint64) bool
TEXT ·testBits(SB), NOSPLIT, $0-33
	SETUP

run:
	MOVL    $const_probeRun, R15
	CMPQ    k, R15
	CMOVQLT k, R15
	SUBQ    R15, k

loop:
	SCATTER
	SHRXQ at, (table)(word*8), DX
	ANDL  DX, R13
	DECQ  R15
	JNZ   loop

	TESTQ k, k
	JZ    done
	TESTL R13, R13
	JNZ   run

done:
	MOVB R13, ret+32(FP)
	RET
