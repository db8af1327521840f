// The names from before NumPy 1.7, which NumPy 1 gave to all code that did not opt out of them.
#pragma once
#if NPY_ABI_VERSION >= 0x02000000 && !(defined(NPY_NO_DEPRECATED_API) && NPY_NO_DEPRECATED_API >= NPY_1_7_API_VERSION)

// The types of elements.
#define PyArray_BOOL NPY_BOOL
#define PyArray_BYTE NPY_BYTE
#define PyArray_UBYTE NPY_UBYTE
#define PyArray_SHORT NPY_SHORT
#define PyArray_USHORT NPY_USHORT
#define PyArray_INT NPY_INT
#define PyArray_UINT NPY_UINT
#define PyArray_LONG NPY_LONG
#define PyArray_ULONG NPY_ULONG
#define PyArray_LONGLONG NPY_LONGLONG
#define PyArray_ULONGLONG NPY_ULONGLONG
#define PyArray_HALF NPY_HALF
#define PyArray_FLOAT NPY_FLOAT
#define PyArray_DOUBLE NPY_DOUBLE
#define PyArray_LONGDOUBLE NPY_LONGDOUBLE
#define PyArray_CFLOAT NPY_CFLOAT
#define PyArray_CDOUBLE NPY_CDOUBLE
#define PyArray_CLONGDOUBLE NPY_CLONGDOUBLE
#define PyArray_OBJECT NPY_OBJECT
#define PyArray_STRING NPY_STRING
#define PyArray_UNICODE NPY_UNICODE
#define PyArray_VOID NPY_VOID
#define PyArray_DATETIME NPY_DATETIME
#define PyArray_TIMEDELTA NPY_TIMEDELTA
#define PyArray_INTP NPY_INTP
#define PyArray_UINTP NPY_UINTP
#define PyArray_INT8 NPY_INT8
#define PyArray_UINT8 NPY_UINT8
#define PyArray_INT16 NPY_INT16
#define PyArray_UINT16 NPY_UINT16
#define PyArray_INT32 NPY_INT32
#define PyArray_UINT32 NPY_UINT32
#define PyArray_INT64 NPY_INT64
#define PyArray_UINT64 NPY_UINT64
#define PyArray_FLOAT16 NPY_FLOAT16
#define PyArray_FLOAT32 NPY_FLOAT32
#define PyArray_FLOAT64 NPY_FLOAT64
#define PyArray_COMPLEX64 NPY_COMPLEX64
#define PyArray_COMPLEX128 NPY_COMPLEX128
#define PyArray_DEFAULT NPY_DEFAULT_TYPE

// Kinds of type, orders, ways to sort, and byte orders.
#define PyArray_TYPES NPY_TYPES
#define PyArray_NOTYPE NPY_NOTYPE
#define PyArray_USERDEF NPY_USERDEF
#define PyArray_ORDER NPY_ORDER
#define PyArray_ANYORDER NPY_ANYORDER
#define PyArray_CORDER NPY_CORDER
#define PyArray_FORTRANORDER NPY_FORTRANORDER
#define PyArray_SORTKIND NPY_SORTKIND
#define PyArray_QUICKSORT NPY_QUICKSORT
#define PyArray_HEAPSORT NPY_HEAPSORT
#define PyArray_MERGESORT NPY_MERGESORT
#define PyArray_LITTLE NPY_LITTLE
#define PyArray_BIG NPY_BIG
#define PyArray_NATIVE NPY_NATIVE
#define PyArray_SWAP NPY_SWAP
#define PyArray_IGNORE NPY_IGNORE

// An array's flags, which early releases of NumPy 2 still have.
#ifndef NPY_IN_ARRAY
#define NPY_CONTIGUOUS NPY_ARRAY_C_CONTIGUOUS
#define NPY_FORTRAN NPY_ARRAY_F_CONTIGUOUS
#define NPY_C_CONTIGUOUS NPY_ARRAY_C_CONTIGUOUS
#define NPY_F_CONTIGUOUS NPY_ARRAY_F_CONTIGUOUS
#define NPY_OWNDATA NPY_ARRAY_OWNDATA
#define NPY_FORCECAST NPY_ARRAY_FORCECAST
#define NPY_ENSURECOPY NPY_ARRAY_ENSURECOPY
#define NPY_ENSUREARRAY NPY_ARRAY_ENSUREARRAY
#define NPY_ELEMENTSTRIDES NPY_ARRAY_ELEMENTSTRIDES
#define NPY_ALIGNED NPY_ARRAY_ALIGNED
#define NPY_NOTSWAPPED NPY_ARRAY_NOTSWAPPED
#define NPY_WRITEABLE NPY_ARRAY_WRITEABLE
#define NPY_BEHAVED NPY_ARRAY_BEHAVED
#define NPY_BEHAVED_NS NPY_ARRAY_BEHAVED_NS
#define NPY_CARRAY NPY_ARRAY_CARRAY
#define NPY_CARRAY_RO NPY_ARRAY_CARRAY_RO
#define NPY_FARRAY NPY_ARRAY_FARRAY
#define NPY_FARRAY_RO NPY_ARRAY_FARRAY_RO
#define NPY_DEFAULT NPY_ARRAY_DEFAULT
#define NPY_IN_ARRAY NPY_ARRAY_IN_ARRAY
#define NPY_OUT_ARRAY NPY_ARRAY_OUT_ARRAY
#define NPY_INOUT_ARRAY NPY_ARRAY_INOUT_ARRAY
#define NPY_IN_FARRAY NPY_ARRAY_IN_FARRAY
#define NPY_OUT_FARRAY NPY_ARRAY_OUT_FARRAY
#define NPY_INOUT_FARRAY NPY_ARRAY_INOUT_FARRAY
#define NPY_UPDATE_ALL NPY_ARRAY_UPDATE_ALL
#endif

// These were macros that took a pointer of any type, and are now functions that take only a PyArrayObject*.
#define PyArray_NDIM(array) PyArray_NDIM((PyArrayObject*)(array))
#define PyArray_BYTES(array) PyArray_BYTES((PyArrayObject*)(array))
#define PyArray_DATA(array) PyArray_DATA((PyArrayObject*)(array))
#define PyArray_DIMS(array) PyArray_DIMS((PyArrayObject*)(array))
#define PyArray_STRIDES(array) PyArray_STRIDES((PyArrayObject*)(array))
#define PyArray_BASE(array) PyArray_BASE((PyArrayObject*)(array))
#define PyArray_DESCR(array) PyArray_DESCR((PyArrayObject*)(array))
#define PyArray_FLAGS(array) PyArray_FLAGS((PyArrayObject*)(array))
#define PyArray_ITEMSIZE(array) PyArray_ITEMSIZE((PyArrayObject*)(array))
#define PyArray_TYPE(array) PyArray_TYPE((PyArrayObject*)(array))
#define PyArray_DIM(array, axis) PyArray_DIM((PyArrayObject*)(array), axis)
#define PyArray_STRIDE(array, axis) PyArray_STRIDE((PyArrayObject*)(array), axis)
#define PyArray_CHKFLAGS(array, flags) PyArray_CHKFLAGS((PyArrayObject*)(array), flags)

#endif
