// What random kernels are made of. Each function is defined for all operands, and hides what C leaves open.
#ifdef KERNEL
#define INLINE static __device__ inline __attribute__((always_inline))
#else
#define __device__
#define INLINE static inline
#endif
#define GENERIC template <class T> INLINE

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef __int128 i128;
typedef unsigned __int128 u128;
typedef _BitInt(24) i24;
typedef unsigned _BitInt(37) u37;
typedef _Float16 f16;
typedef __bf16 b16;
typedef float f32;
typedef double f64;
template <class T, int N> using vec = T __attribute__((ext_vector_type(N)));

GENERIC T quotient(T x, T y) { return y == 0 || y == (T)-1 ? x : (T)(x / y); }
GENERIC T modulo(T x, T y) { return y == 0 || y == (T)-1 ? x : (T)(x % y); }
GENERIC T least(T x, T y) { return x < y ? x : y; }
GENERIC T greatest(T x, T y) { return x > y ? x : y; }
GENERIC T distance(T x, T y) { return x > y ? (T)(x - y) : (T)(y - x); }
GENERIC T checked_sum(T x, T y) { T r; return __builtin_add_overflow(x, y, &r) ? y : r; }
GENERIC T checked_product(T x, T y) { T r; return __builtin_mul_overflow(x, y, &r) ? y : r; }
GENERIC T whole(f64 x, f64 low, f64 high) { return x > low && x < high ? (T)x : (T)1; }
GENERIC T number(T x) { return x == x ? x : (T)1; }  // a NaN's sign and payload are open
GENERIC T nonzero(T x) { return x == 0 ? (T)1 : x; }  // so is the minimum of two zeros
GENERIC u64 digest(T x) { return (u64)x ^ (u64)((u128)x >> 64) * 3; }
INLINE u64 digest(f16 x) { return __builtin_bit_cast(u16, number(x)); }
INLINE u64 digest(b16 x) { return __builtin_bit_cast(u16, number(x)); }
INLINE u64 digest(f32 x) { return __builtin_bit_cast(u32, number(x)); }
INLINE u64 digest(f64 x) { return __builtin_bit_cast(u64, number(x)); }

static __device__ void compute(const u64 *in, u64 *out, u32 thread);

#ifdef KERNEL
KERNEL random_kernel(const u64 *in, u64 *out) { compute(in, out + THREAD * OUTPUTS, THREAD); }
#else
extern "C" long read(int, void *, unsigned long), write(int, const void *, unsigned long);

// Before GCC 13, the runtime library lacks this.
extern "C" b16 __truncsfbf2(f32 x) {
  u32 bits = __builtin_bit_cast(u32, x);
  return __builtin_bit_cast(b16, (u16)(x == x ? (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 : 0x7FC0));
}

int main() {
  static u64 in[INPUTS], out[THREADS * OUTPUTS];
  if (read(0, in, sizeof in) != sizeof in) return 1;
  for (u32 thread = 0; thread < THREADS; thread++) compute(in, out + thread * OUTPUTS, thread);
  return write(1, out, sizeof out) != sizeof out;
}
#endif
