// Column-major BLAS on raw pointers, over ATen, which picks the library and the stream.
#pragma once
#include <ATen/ATen.h>

namespace vendorbox {

template <typename T>
at::Tensor matrix(at::Device device, const T* data, char transposed, int64_t rows, int64_t columns, int64_t lead) {
  const auto options = at::TensorOptions().dtype<T>().device(device);
  const bool is_plain = transposed == 'n' || transposed == 'N';
  return at::from_blob(const_cast<T*>(data), {rows, columns}, {is_plain ? 1 : lead, is_plain ? lead : 1}, options);
}

template <typename T>
void gemm(at::Device device, char ta, char tb, int64_t m, int64_t n, int64_t k, double alpha, const T* a, int64_t lda,
          const T* b, int64_t ldb, double beta, T* c, int64_t ldc) {
  matrix(device, c, 'n', m, n, ldc)
      .addmm_(matrix(device, a, ta, m, k, lda), matrix(device, b, tb, k, n, ldb), beta, alpha);
}

// A vector with a step is a transposed matrix of one column.
template <typename T>
void gemv(at::Device device, char ta, int64_t m, int64_t n, double alpha, const T* a, int64_t lda, const T* x,
          int64_t x_step, double beta, T* y, int64_t y_step) {
  const bool is_plain = ta == 'n' || ta == 'N';
  const int64_t rows = is_plain ? m : n, columns = is_plain ? n : m;
  matrix(device, y, 't', rows, 1, y_step)
      .addmm_(matrix(device, a, ta, rows, columns, lda), matrix(device, x, 't', columns, 1, x_step), beta, alpha);
}

}  // namespace vendorbox
