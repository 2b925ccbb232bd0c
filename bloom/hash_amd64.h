// hasher.sum for one key. HASH takes only instructions that every amd64 has.
//
// After HASH_SETUP, HASH takes KEY, LEN and the hasher in STATE, and leaves the
// hash in STATE. It overwrites KEY, LEN, A, B, REST, BX and DX. HASH_RARE holds
// its other paths, and goes after the function's RET.

#define STATE  AX
#define KEY    SI
#define LEN    CX
#define TABLES R9
#define A      R10
#define B      R11
#define REST   R12

#define HASH_SETUP LEAQ ·shortKeys(SB), TABLES

// STATE = mix(read64(KEY+at) ^ secret, read64(KEY+at+8) ^ STATE)
#define ABSORB(at, secret) \
	MOVQ at(KEY), DX        \
	XORQ secret, DX         \
	XORQ (at+8)(KEY), STATE \
	MULQ DX                 \
	XORQ DX, STATE

// ABSORB for a state that is kept in another register.
#define ABSORB_INTO(state, at, secret) \
	MOVQ state, STATE  \
	ABSORB(at, secret) \
	MOVQ STATE, state

#define SECRET(i) (shortKeyTables_secrets+8*i)(TABLES)

#define QUARTER(i, to) \
	MOVBLZX (shortKeyTables_quarters+i)(TABLES)(LEN*4), to \
	MOVL    (KEY)(to*1), to

// From 4 to 32 bytes, no branch depends on the length, and no byte outside the
// key is read.
#define HASH \
	LEAQ    -4(LEN), DX                 \
	CMPQ    DX, $(const_maxShortKey-4)  \
	JHI     rare                        \
	QUARTER(0, DX)                      \
	QUARTER(1, A)                       \
	QUARTER(2, REST)                    \
	MOVL    -4(KEY)(LEN*1), B           \
	SHLQ    $32, A                      \
	SHLQ    $32, B                      \
	ORQ     DX, A                       \
	ORQ     REST, B                     \
	CMPQ    LEN, $16                    \
	CMOVQLS TABLES, KEY /* idleBlock */ \
	ABSORB(0, SECRET(1))                \
finish:                                 \
	XORQ    SECRET(1), A                \
	FINISH

#define FINISH \
	XORQ B, STATE       \
	MULQ A              \
	XORQ SECRET(0), LEN \
	XORQ LEN, STATE     \
	XORQ SECRET(1), DX  \
	MULQ DX             \
	XORQ DX, STATE

#define HASH_RARE \
rare:                             \
	CMPQ    LEN, $4               \
	JCS     tiny                  \
	MOVQ    LEN, REST             \
	CMPQ    LEN, $48              \
	JCS     blocks                \
	MOVQ    STATE, A              \
	MOVQ    STATE, B              \
	MOVQ    STATE, BX             \
stripe:                           \
	ABSORB_INTO(BX, 0, SECRET(1)) \
	ABSORB_INTO(A, 16, SECRET(2)) \
	ABSORB_INTO(B, 32, SECRET(3)) \
	ADDQ    $48, KEY              \
	SUBQ    $48, REST             \
	CMPQ    REST, $48             \
	JCC     stripe                \
	XORQ    A, STATE              \
	XORQ    BX, STATE             \
blocks:                           \
	MOVQ    -16(KEY)(REST*1), A   \
	MOVQ    -8(KEY)(REST*1), B    \
	CMPQ    REST, $16             \
	JLS     finish                \
	ABSORB(0, SECRET(1))          \
	CMPQ    REST, $32             \
	JLS     finish                \
	ABSORB(16, SECRET(1))         \
	JMP     finish                \
tiny:                             \
	XORL    A, A                  \
	XORL    B, B                  \
	TESTQ   LEN, LEN              \
	JEQ     finish                \
	MOVQ    LEN, DX               \
	SHRQ    $1, DX                \
	MOVBLZX (KEY), A              \
	SHLL    $8, A                 \
	MOVB    (KEY)(DX*1), A        \
	SHLL    $8, A                 \
	MOVB    -1(KEY)(LEN*1), A     \
	JMP     finish

// Readies HASH in a function whose arguments key and size are a key's address
// and its unsafe.Sizeof. Such a function ends with HASH_AT_RARE, which takes
// the signBit of the key's type.
#define LOAD_AT \
	HASH_SETUP           \
	MOVQ key+8(FP), B    \
	CMPQ size+16(FP), $8 \
	JLS  integer         \
	MOVQ (B), KEY        \
	MOVQ 8(B), LEN

#define HASH_AT_RARE(sign) \
integer:                     \
	JCS     narrow           \
	MOVQ    (B), B           \
widened:                     \
	MOVQ    B, A             \
	ROLQ    $32, A           \
	MOVL    $8, LEN          \
	JMP     finish           \
narrow:                      \
	MOVBLZX (B), A           \
	CMPQ    size+16(FP), $2  \
	JCS     extend           \
	MOVWLZX (B), A           \
	JEQ     extend           \
	MOVL    (B), A           \
extend:                      \
	MOVL    sign, DX         \
	XORQ    DX, A            \
	SUBQ    DX, A            \
	MOVQ    A, B             \
	JMP     widened          \
	HASH_RARE
