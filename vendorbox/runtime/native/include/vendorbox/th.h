// What extensions for torch 1.0 to 1.10 still took from TH: its checks and its BLAS.
#pragma once
#include <cstdio>
#include <vendorbox/blas.h>

namespace vendorbox {
template <typename... Values>
[[noreturn]] void fail(const char* format, Values... values) {
  char text[2048];
  std::snprintf(text, sizeof text, format, values..., 0);
  throw std::runtime_error(text);
}
}  // namespace vendorbox

#define THError(...) ::vendorbox::fail(__VA_ARGS__)
#define THArgCheck(holds, position, ...) ((holds) ? void() : ::vendorbox::fail(__VA_ARGS__))
#define THAssert(holds) TORCH_CHECK(holds)
#define THAssertMsg(holds, ...) ((holds) ? void() : ::vendorbox::fail(__VA_ARGS__))

#define THFloatBlas_gemm(...) ::vendorbox::gemm<float>(at::kCPU, __VA_ARGS__)
#define THDoubleBlas_gemm(...) ::vendorbox::gemm<double>(at::kCPU, __VA_ARGS__)
#define THFloatBlas_gemv(...) ::vendorbox::gemv<float>(at::kCPU, __VA_ARGS__)
#define THDoubleBlas_gemv(...) ::vendorbox::gemv<double>(at::kCPU, __VA_ARGS__)
