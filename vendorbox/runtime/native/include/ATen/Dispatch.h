// AT_DISPATCH_*(x.type(), ...). It is a template, so that torch's own overload wins where there still is one.
#pragma once
#include_next <ATen/Dispatch.h>

namespace detail {
template <typename Type>
inline auto scalar_type(const Type& type) -> decltype(type.scalarType()) {
  return type.scalarType();
}
}  // namespace detail
