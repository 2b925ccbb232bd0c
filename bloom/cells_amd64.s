//go:build !purego && !race

#include "textflag.h"

// func prefetchCells(table *byte, positions []uint64, shift uint64)
TEXT ·prefetchCells(SB), NOSPLIT, $0-40
	MOVQ table+0(FP), DI
	MOVQ positions_base+8(FP), SI
	MOVQ positions_len+16(FP), BX
	MOVQ shift+32(FP), CX
	LEAQ (SI)(BX*8), SI
	NEGQ BX
	JZ   done

loop:
	MOVQ       (SI)(BX*8), AX
	SHRQ       CX, AX
	PREFETCHT0 (DI)(AX*1)
	INCQ       BX
	JNZ        loop

done:
	RET
