#include "fastelm/linalg/blas.hpp"

#include <atomic>
#include <chrono>
#include <string>
#include <thread>

#include "fastelm/runtime/errors.hpp"

namespace fastelm::blas {
namespace {

// `bind` may be called before `main`, and so before the routines below have been constructed.
std::function<void*(const char*)>& early_finder() {
  static std::function<void*(const char*)> find;
  return find;
}

struct Routine {
  explicit Routine(const char* routine_name) : name(routine_name) {
    all().push_back(this);
    if (early_finder()) address = early_finder()(name);
  }
  static std::vector<Routine*>& all() {
    static std::vector<Routine*> routines;
    return routines;
  }
  const char* name;
  void* address = nullptr;
};

Routine dgemm("dgemm"), dsyrk("dsyrk"), dtrsm("dtrsm"), dtrmm("dtrmm"), dpotrf("dpotrf"),
    dtrtri("dtrtri"), dgeqrt("dgeqrt"), dlarfg("dlarfg"), dlarf("dlarf"), dgesdd("dgesdd"),
    dgesvd("dgesvd"), dlatrd("dlatrd"), dlarft("dlarft"), sgemm("sgemm"), ssyrk("ssyrk");

// OpenBLAS has a fixed pool of buffers, and ends the process when too many threads call it.
class CallerSlot {
 public:
  CallerSlot() {
    while (++callers > kMostCallers) {
      --callers;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
  ~CallerSlot() { --callers; }

 private:
  static constexpr int kMostCallers = 64;
  static inline std::atomic<int> callers = 0;
};

int narrow(double size) {
  if (size > std::numeric_limits<int>::max()) {
    throw TooLarge("this needs an array of " + std::to_string(Index(size)) +
                   " elements in LAPACK, whose integers end at 2147483647; use fewer rows or "
                   "neurons");
  }
  return int(size);
}

// An argument as Fortran wants it: scalars by address, sizes as 32-bit integers.
template <class T>
struct Argument {
  T value;
  void* address() { return &value; }
};
template <class T>
struct Argument<T*> {
  T* value;
  void* address() { return const_cast<std::remove_const_t<T>*>(value); }
};
template <>
struct Argument<Index> {
  Argument(Index size) : value(narrow(double(size))) {}
  int value;
  void* address() { return &value; }
};

template <class... Args>
void call(const Routine& routine, Args... args) {
  if (!routine.address) throw std::logic_error("blas::bind has not been called");
  using Function = void (*)(std::conditional_t<true, void*, Args>...);
  const CallerSlot slot;
  reinterpret_cast<Function>(routine.address)(Argument<Args>{args}.address()...);
}

// Calls a LAPACK routine, and returns its last argument, `info`.
template <class... Args>
int lapack(const Routine& routine, Args... args) {
  int info = 0;
  call(routine, args..., &info);
  if (info < 0) {
    throw std::logic_error(std::string(routine.name) + " refused argument " +
                           std::to_string(-info));
  }
  return info;
}

// Runs `attempt(work, length)` once to ask for the workspace's length, and once to compute.
template <class Attempt>
int with_workspace(const Attempt& attempt) {
  double wanted = 0;
  attempt(&wanted, -1);
  const int length = std::max(narrow(wanted), 1);
  return attempt(Matrix(length, 1).column(0), length);
}

template <class T>
Index lead(BasicView<T> a) {
  return std::max<Index>({a.stride, a.rows, 1});
}

}  // namespace

void bind(const std::function<void*(const char*)>& find) {
  if (Routine::all().empty()) early_finder() = find;
  for (Routine* routine : Routine::all()) routine->address = find(routine->name);
}

void gemm(double alpha, ConstView a, Op op_a, ConstView b, Op op_b, double beta, View c) {
  if (c.empty()) return;
  const Index inner = op_a == Op::N ? a.cols : a.rows;
  call(dgemm, op_a, op_b, c.rows, c.cols, inner, alpha, a.data, lead(a), b.data, lead(b), beta,
       c.data, lead(c));
}

void syrk(double alpha, ConstView a, Op op, double beta, View c) {
  if (c.empty()) return;
  const Index inner = op == Op::N ? a.cols : a.rows;
  call(dsyrk, 'U', op, c.rows, inner, alpha, a.data, lead(a), beta, c.data, lead(c));
}

void gemm(float alpha, ConstFloats a, Op op_a, ConstFloats b, Op op_b, float beta, Floats c) {
  if (c.empty()) return;
  const Index inner = op_a == Op::N ? a.cols : a.rows;
  call(sgemm, op_a, op_b, c.rows, c.cols, inner, alpha, a.data, lead(a), b.data, lead(b), beta,
       c.data, lead(c));
}

void syrk(float alpha, ConstFloats a, Op op, float beta, Floats c) {
  if (c.empty()) return;
  const Index inner = op == Op::N ? a.cols : a.rows;
  call(ssyrk, 'U', op, c.rows, inner, alpha, a.data, lead(a), beta, c.data, lead(c));
}

void trsm(Side side, ConstView r, Op op, View b) {
  if (b.empty()) return;
  call(dtrsm, side, 'U', op, 'N', b.rows, b.cols, 1.0, r.data, lead(r), b.data, lead(b));
}

void trmm(Side side, ConstView r, Op op, View b) {
  if (b.empty()) return;
  call(dtrmm, side, 'U', op, 'N', b.rows, b.cols, 1.0, r.data, lead(r), b.data, lead(b));
}

Index potrf(View a) {
  if (a.empty()) return 0;
  const int failed_at = lapack(dpotrf, 'U', a.rows, a.data, lead(a));
  const Index factored = failed_at > 0 ? failed_at - 1 : a.rows;
  for (Index i = 0; i < factored; ++i) {
    if (!(a(i, i) > 0)) return i;  // OpenBLAS lets a NaN pivot pass
  }
  return factored;
}

void trtri(View r) {
  if (!r.empty()) lapack(dtrtri, 'U', 'N', r.rows, r.data, lead(r));
}

void geqrt(View a, View t) {
  if (a.empty()) return;
  const Index block = std::min({t.rows, a.rows, a.cols});
  lapack(dgeqrt, a.rows, a.cols, block, a.data, lead(a), t.data, lead(t),
         Matrix(block, a.cols).data);
}

void eliminate_column(View a) {
  if (a.rows < 2) return;
  double tau = 0;
  call(dlarfg, a.rows, a.data, a.data + 1, 1, &tau);
  if (a.cols > 1) {
    const double pivot = std::exchange(a(0, 0), 1);
    call(dlarf, 'L', a.rows, a.cols - 1, a.data, 1, tau, a.column(1), lead(a),
         Matrix(a.cols, 1).data);
    a(0, 0) = pivot;
  }
  fill(a.block(1, 0, a.rows - 1, 1), 0);
}

bool gesvd(SvdDriver driver, View a, View u, std::span<double> s, View vt) {
  if (a.empty()) return true;
  const double order = double(s.size());
  narrow(4 * order * order + 7 * order);  // the workspace query would overflow silently
  std::vector<int> integers(8 * s.size());
  return 0 == with_workspace([&](double* work, int length) {
           if (driver == SvdDriver::DivideAndConquer) {
             return lapack(dgesdd, 'S', a.rows, a.cols, a.data, lead(a), s.data(), u.data, lead(u),
                           vt.data, lead(vt), work, length, integers.data());
           }
           return lapack(dgesvd, 'S', 'S', a.rows, a.cols, a.data, lead(a), s.data(), u.data,
                         lead(u), vt.data, lead(vt), work, length);
         });
}

void latrd(View a, double* beside, double* tau, View w) {
  if (!w.empty()) call(dlatrd, 'L', a.rows, w.cols, a.data, lead(a), beside, tau, w.data, lead(w));
}

void larft(ConstView v, const double* tau, View t) {
  if (!v.empty()) call(dlarft, 'F', 'C', v.rows, v.cols, v.data, lead(v), tau, t.data, lead(t));
}

}  // namespace fastelm::blas
