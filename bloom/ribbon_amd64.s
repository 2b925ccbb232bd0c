//go:build !purego && !race

#include "go_asm.h"
#include "textflag.h"
#include "hash_amd64.h"
#include "kernel_amd64.h"

// Lookups in a ribbon, as ribbon.go describes. The macros take the hash in AX.

#define RIBBON DI
#define BLOCK  SI // the address of the first block
#define ROW    CX
#define X      BX
#define SUM    R8

#define SHAPE(field) (ribbon_ribbonShape+field)(RIBBON)
#define BYTES        (ribbon_memory+memory_bytes)(RIBBON)

DATA stir<>(SB)/8, $const_stir
GLOBL stir<>(SB), RODATA|NOPTR, $8
DATA one<>(SB)/8, $1
GLOBL one<>(SB), RODATA|NOPTR, $8

// ribbon.locate, but for the coefficients and the fingerprint, which come from X.
#define LOCATE \
	MOVQ    AX, X                            \
	MULQ    SHAPE(ribbonShape_shards)        \
	MOVQ    BYTES, AX                        \
	ADDQ    ribbon_directory(RIBBON), AX     \
	MOVL    (AX)(DX*4), BLOCK                \
	MOVL    4(AX)(DX*4), AX                  \
	SUBL    BLOCK, AX                        \
	LEAQ    -1(AX), DX                       \
	SHLQ    $6, DX                           \
	IMULQ   stir<>(SB), AX                   \
	XORQ    AX, X                            \
	IMULQ   stir<>(SB), X                    \
	MULXQ   X, AX, ROW                       \
	MOVQ    ROW, AX                          \
	SHRQ    $6, AX                           \
	ADDQ    AX, BLOCK                        \
	CMPQ    BLOCK, ribbon_lastPair(RIBBON)   \
	CMOVQHI ribbon_lastPair(RIBBON), BLOCK   \
	IMULQ   ribbon_blockBytes(RIBBON), BLOCK \
	ADDQ    BYTES, BLOCK

// Leaves the coefficients in the first block in AX, those in the second in DX,
// and the fingerprint in X.
#define EQUATION \
	LOCATE                         \
	IMULQ stir<>(SB), X            \
	MOVQ  X, DX                    \
	ORQ   $1, DX                   \
	SHLXQ ROW, DX, AX              \
	NOTL  ROW                      \
	SHRQ  $1, DX                   \
	SHRXQ ROW, DX, DX              \
	IMULQ stir<>(SB), X            \
	MOVQ  ribbon_printShift(RIBBON), ROW \
	SHRXQ ROW, X, X

// Up to eight columns: their two blocks lie in three lines at most.
#define FETCH_FEW \
	LOCATE                                   \
	MOVQ       ribbon_blockBytes(RIBBON), DX \
	PREFETCHT0 (BLOCK)                       \
	PREFETCHT0 (BLOCK)(DX*1)                 \
	PREFETCHT0 63(BLOCK)(DX*1)

#define FETCH_MANY(loop) \
	LOCATE                                   \
	MOVQ       ribbon_blockBytes(RIBBON), DX \
	LEAQ       -1(BLOCK)(DX*2), DX           \
loop:                                        \
	PREFETCHT0 (BLOCK)                       \
	ADDQ       $64, BLOCK                    \
	CMPQ       BLOCK, DX                     \
	JCS        loop                          \
	PREFETCHT0 (DX)

// SPLAT spreads AX and DX over vectors. EIGHT then leaves in AX the sums of the
// eight columns at BLOCK, and DX bytes further on in the second block.

#define SPLAT_512 \
	VPBROADCASTQ AX, Z16 \
	VPBROADCASTQ DX, Z17

#define EIGHT_512 \
	VPANDQ        (BLOCK), Z16, Z18              \
	VPTERNLOGQ    $0x78, (BLOCK)(DX*1), Z17, Z18 \
	VPOPCNTQ      Z18, Z18                       \
	VPTESTMQ.BCST one<>(SB), Z18, K1             \
	KMOVB         K1, AX

#define SPLAT_256 \
	VMOVQ        AX, X0 \
	VMOVQ        DX, X1 \
	VPBROADCASTQ X0, Y0 \
	VPBROADCASTQ X1, Y1

#define PICK_FOUR(at, to) \
	VPAND at(BLOCK), Y0, to       \
	VPAND at(BLOCK)(DX*1), Y1, Y4 \
	VPXOR Y4, to, to

#define FOLD(bits) \
	VPSLLD $bits, Y2, Y3 \
	VPXOR  Y3, Y2, Y2

// AVX2 counts no bits, so each word is folded in halves down to its top bit.
#define EIGHT_256 \
	PICK_FOUR(0, Y2)            \
	PICK_FOUR(32, Y3)           \
	VSHUFPS   $0x88, Y3, Y2, Y4 \
	VSHUFPS   $0xdd, Y3, Y2, Y2 \
	VPXOR     Y4, Y2, Y2        \
	FOLD(16)                    \
	FOLD(8)                     \
	FOLD(4)                     \
	FOLD(2)                     \
	FOLD(1)                     \
	VPERMQ    $0xd8, Y2, Y2     \
	VMOVMSKPS Y2, AX

#define HAS_FEW(splat, eight, result) \
	EQUATION                            \
	splat                               \
	MOVQ  ribbon_blockBytes(RIBBON), DX \
	eight                               \
	ANDQ  ribbon_columnMask(RIBBON), AX \
	CMPQ  AX, X                         \
	SETEQ result

// Goes from the last eight columns to the first eight, which may overlap the next.
#define HAS_MANY(loop, splat, eight, result) \
	EQUATION                              \
	splat                                 \
	MOVQ  ribbon_blockBytes(RIBBON), DX   \
	MOVQ  SHAPE(ribbonShape_columns), ROW \
	ADDQ  DX, BLOCK                       \
	XORL  SUM, SUM                        \
	SUBL  $8, ROW                         \
loop:                                     \
	SUBQ  $64, BLOCK                      \
	eight                                 \
	SHLXQ ROW, AX, AX                     \
	ORQ   AX, SUM                         \
	SUBQ  $8, ROW                         \
	JGT   loop                            \
	LEAQ  64(ROW*8), ROW                  \
	SUBQ  ROW, BLOCK                      \
	eight                                 \
	ORQ   AX, SUM                         \
	CMPQ  SUM, X                          \
	SETEQ result

#define IF_MANY(label) \
	CMPQ SHAPE(ribbonShape_columns), $8 \
	JHI  label

// Ends a function, like RUN in kernel_amd64.s.
#define RUN(few512, many512, few256, many256, twin) \
	CHOOSE(use256, usePortable) \
	IF_MANY(wide512)            \
	few512                      \
done:                           \
	RET                         \
wide512:                        \
	many512                     \
	RET                         \
use256:                         \
	IF_MANY(wide256)            \
	few256                      \
	VZEROUPPER                  \
	RET                         \
wide256:                        \
	many256                     \
	VZEROUPPER                  \
	RET                         \
usePortable:                    \
	JMP twin(SB)

#define FEW_512(result)  HAS_FEW(SPLAT_512, EIGHT_512, result)
#define FEW_256(result)  HAS_FEW(SPLAT_256, EIGHT_256, result)
#define MANY_512(result) HAS_MANY(columns512, SPLAT_512, EIGHT_512, result)
#define MANY_256(result) HAS_MANY(columns256, SPLAT_256, EIGHT_256, result)

// func hasRibbonAt(r *ribbon, key unsafe.Pointer, size uintptr) bool
TEXT ·hasRibbonAt(SB), NOSPLIT, $0-25
	MOVQ r+0(FP), RIBBON
	MOVQ ribbon_hasher(RIBBON), STATE
	LOAD_AT
	HASH
	RUN(FEW_512(ret+24(FP)), MANY_512(ret+24(FP)), FEW_256(ret+24(FP)), MANY_256(ret+24(FP)), ·hasRibbonAtPortable)
	HASH_AT_RARE(ribbon_sign(RIBBON))

#define ALL_FEW_512  EACH_HASH(hash1, fetched1, FETCH_FEW, FEW_512((OUT)(INDEX*1)))
#define ALL_MANY_512 EACH_HASH(hash2, fetched2, FETCH_MANY(fetch2), MANY_512((OUT)(INDEX*1)))
#define ALL_FEW_256  EACH_HASH(hash3, fetched3, FETCH_FEW, FEW_256((OUT)(INDEX*1)))
#define ALL_MANY_256 EACH_HASH(hash4, fetched4, FETCH_MANY(fetch4), MANY_256((OUT)(INDEX*1)))

// func hasRibbonHashes(r *ribbon, hashes, ahead []uint64, out []bool)
TEXT ·hasRibbonHashes(SB), NOSPLIT, $0-80
	MOVQ r+0(FP), RIBBON
	MOVQ out_base+56(FP), OUT
	BATCH_SETUP
	RUN(ALL_FEW_512, ALL_MANY_512, ALL_FEW_256, ALL_MANY_256, ·hasRibbonHashesPortable)

// func fetchRibbon(r *ribbon, hashes []uint64)
TEXT ·fetchRibbon(SB), NOSPLIT, $0-32
	CMPB ·active(SB), $const_portable
	JEQ  usePortable
	MOVQ r+0(FP), RIBBON
	FETCH_SETUP
	IF_MANY(wide)
	EACH_FETCH(hash1, FETCH_FEW)

done:
	RET

wide:
	EACH_FETCH(hash2, FETCH_MANY(line))
	RET

usePortable:
	JMP ·fetchRibbonPortable(SB)
