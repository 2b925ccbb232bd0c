// hasher.sum for one key, in instructions that every amd64 has.
//
// After HASH_SETUP, HASH takes KEY, LEN and STATE, leaves the hash in AX, and
// overwrites those three, A, B, REST and DX. HASH_RARE holds its other paths,
// and goes after the function's RET.

#define KEY     SI
#define LEN     CX
#define STATE   BX
#define SECRET1 R8
#define TABLES  R9
#define A       R10
#define B       R11
#define REST    R12

#define HASH_SETUP \
	MOVQ $const_secret1, SECRET1 \
	LEAQ ·shortKeys(SB), TABLES

// state = mix(read64(KEY+at) ^ secret, read64(KEY+at+8) ^ state), given the
// secret in AX.
#define ABSORB(at, state) \
	XORQ at(KEY), AX        \
	XORQ (at+8)(KEY), state \
	MULQ state              \
	XORQ DX, AX             \
	MOVQ AX, state

#define QUARTER(i, to) \
	MOVBLZX (shortKeyTables_quarters+i)(TABLES)(LEN*4), to \
	MOVL    (KEY)(to*1), to

// From 4 to 32 bytes, no branch depends on the length, and no byte outside the
// key is read.
#define HASH \
	LEAQ    -4(LEN), AX                  \
	CMPQ    AX, $(const_maxShortKey-4)   \
	JHI     rare                         \
	QUARTER(0, AX)                       \
	QUARTER(1, A)                        \
	QUARTER(2, DX)                       \
	MOVL    -4(KEY)(LEN*1), B            \
	SHLQ    $32, A                       \
	SHLQ    $32, B                       \
	ORQ     AX, A                        \
	ORQ     DX, B                        \
	CMPQ    LEN, $16                     \
	CMOVQLS TABLES, KEY /* idleBlock */  \
	MOVQ    SECRET1, AX                  \
	ABSORB(0, STATE)                     \
finish:                                  \
	XORQ    SECRET1, A                   \
	XORQ    B, STATE                     \
	MOVQ    $const_secret0, B            \
	XORQ    LEN, B                       \
	MOVQ    STATE, AX                    \
	MULQ    A                            \
	XORQ    B, AX                        \
	XORQ    SECRET1, DX                  \
	MULQ    DX                           \
	XORQ    DX, AX

#define HASH_RARE \
rare:                                    \
	CMPQ    LEN, $4                      \
	JCS     tiny                         \
	MOVQ    LEN, REST                    \
	CMPQ    LEN, $48                     \
	JCS     blocks                       \
	MOVQ    STATE, A                     \
	MOVQ    STATE, B                     \
stripe:                                  \
	MOVQ    SECRET1, AX                  \
	ABSORB(0, STATE)                     \
	MOVQ    $const_secret2, AX           \
	ABSORB(16, A)                        \
	MOVQ    $const_secret3, AX           \
	ABSORB(32, B)                        \
	ADDQ    $48, KEY                     \
	SUBQ    $48, REST                    \
	CMPQ    REST, $48                    \
	JCC     stripe                       \
	XORQ    A, STATE                     \
	XORQ    B, STATE                     \
blocks:                                  \
	MOVQ    -16(KEY)(REST*1), A          \
	MOVQ    -8(KEY)(REST*1), B           \
	CMPQ    REST, $16                    \
	JLS     finish                       \
	MOVQ    SECRET1, AX                  \
	ABSORB(0, STATE)                     \
	CMPQ    REST, $32                    \
	JLS     finish                       \
	MOVQ    SECRET1, AX                  \
	ABSORB(16, STATE)                    \
	JMP     finish                       \
tiny:                                    \
	XORL    A, A                         \
	XORL    B, B                         \
	TESTQ   LEN, LEN                     \
	JEQ     finish                       \
	MOVQ    LEN, DX                      \
	SHRQ    $1, DX                       \
	MOVBLZX (KEY), A                     \
	SHLL    $8, A                        \
	MOVB    (KEY)(DX*1), A               \
	SHLL    $8, A                        \
	MOVB    -1(KEY)(LEN*1), A            \
	JMP     finish
