// The comparisons, arithmetic and limits that kernels took from THCNumerics.
#pragma once
#include <ATen/cuda/NumericLimits.cuh>
#include <c10/macros/Macros.h>

template <typename T>
struct THCNumerics {
  static C10_HOST_DEVICE T min() { return at::numeric_limits<T>::lowest(); }
  static C10_HOST_DEVICE T max() { return at::numeric_limits<T>::max(); }
  static C10_HOST_DEVICE T lower_bound() { return at::numeric_limits<T>::lower_bound(); }
  static C10_HOST_DEVICE T upper_bound() { return at::numeric_limits<T>::upper_bound(); }
  static C10_HOST_DEVICE bool lt(T a, T b) { return a < b; }
  static C10_HOST_DEVICE bool le(T a, T b) { return a <= b; }
  static C10_HOST_DEVICE bool gt(T a, T b) { return a > b; }
  static C10_HOST_DEVICE bool ge(T a, T b) { return a >= b; }
  static C10_HOST_DEVICE bool eq(T a, T b) { return a == b; }
  static C10_HOST_DEVICE bool ne(T a, T b) { return a != b; }
  static C10_HOST_DEVICE T add(T a, T b) { return a + b; }
  static C10_HOST_DEVICE T sub(T a, T b) { return a - b; }
  static C10_HOST_DEVICE T mul(T a, T b) { return a * b; }
  static C10_HOST_DEVICE T div(T a, T b) { return a / b; }
};

template <typename In, typename Out>
struct ScalarConvert {
  static C10_HOST_DEVICE Out to(const In value) { return static_cast<Out>(value); }
};
