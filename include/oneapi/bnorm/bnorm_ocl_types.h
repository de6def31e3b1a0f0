/// @file
/// Keeps the `#include` of a program renamed from oneDNN working.

#include "../../bnorm_ocl.h"
