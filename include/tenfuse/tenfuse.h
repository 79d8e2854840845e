#pragma once

#include <tenfuse/error.h>        // IWYU pragma: export
#include <tenfuse/executable.h>   // IWYU pragma: export
#include <tenfuse/interrupt.h>    // IWYU pragma: export
#include <tenfuse/net_builder.h>  // IWYU pragma: export
#include <tenfuse/onnx.h>         // IWYU pragma: export
#include <tenfuse/paddle.h>       // IWYU pragma: export
