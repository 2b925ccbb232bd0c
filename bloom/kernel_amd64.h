// What the kernels of all kinds share. It follows hash_amd64.h.

#define HASHES      R9
#define COUNT       R10
#define OUT         R11
#define INDEX       R12
#define AHEAD       R13
#define AHEAD_COUNT R14

// Jumps to one of two labels, or goes on if AVX-512 is active.
#define CHOOSE(ifAVX2, ifPortable) \
	CMPB ·active(SB), $const_avx2 \
	JEQ  ifAVX2                   \
	JCS  ifPortable

// Runs visit for each of HASHES, of which there is at least one, and fetch for
// each of AHEAD. The first two arguments are names for its labels.
#define EACH_HASH(loop, fetched, fetch, visit) \
	XORL INDEX, INDEX          \
loop:                          \
	CMPQ INDEX, AHEAD_COUNT    \
	JCC  fetched               \
	MOVQ (AHEAD)(INDEX*8), AX  \
	fetch                      \
fetched:                       \
	MOVQ (HASHES)(INDEX*8), AX \
	visit                      \
	INCQ INDEX                 \
	CMPQ INDEX, COUNT          \
	JNE  loop

#define BATCH_SETUP \
	MOVQ  hashes_base+8(FP), HASHES     \
	MOVQ  hashes_len+16(FP), COUNT      \
	MOVQ  ahead_base+32(FP), AHEAD      \
	MOVQ  ahead_len+40(FP), AHEAD_COUNT \
	TESTQ COUNT, COUNT                  \
	JEQ   done

// Runs fetch for each of HASHES, after FETCH_SETUP.
#define EACH_FETCH(loop, fetch) \
loop:                 \
	MOVQ (HASHES), AX \
	fetch             \
	ADDQ $8, HASHES   \
	DECQ COUNT        \
	JNE  loop

#define FETCH_SETUP \
	MOVQ  hashes_base+8(FP), HASHES \
	MOVQ  hashes_len+16(FP), COUNT  \
	TESTQ COUNT, COUNT              \
	JEQ   done
