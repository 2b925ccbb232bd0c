//go:build !purego && !race

#include "textflag.h"

// func prefetchCells(table *byte, positions []uint64, shift uint64)
TEXT ·prefetchCells(SB), NOSPLIT, $0-40
	MOVD table+0(FP), R0
	MOVD positions_base+8(FP), R1
	MOVD positions_len+16(FP), R2
	MOVD shift+32(FP), R3
	CBZ  R2, done

loop:
	MOVD.P 8(R1), R4
	LSR    R3, R4, R4
	ADD    R0, R4, R4
	PRFM   (R4), PLDL1KEEP
	SUB    $1, R2
	CBNZ   R2, loop

done:
	RET
