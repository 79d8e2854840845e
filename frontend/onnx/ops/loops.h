#pragma once

#include "frontend/onnx/ops/helpers.h"

namespace tenfuse::onnx {

// From a trip's number and the states: the next states, then what the trip emits.
using Trip = std::function<Variables(const Size&, const Variables&)>;
using Proceeds = std::function<Variable(const Size&, const Variables&)>;

// The last states, then each of the `emitted` dtypes stacked over the trips on a new first axis.
Variables Iterate(NetBuilder& b, const Proceeds& proceeds, const Variables& states,
                  const std::vector<DType>& emitted, const Trip& trip);
Variables Iterate(NetBuilder& b, const Size& trips, const Variables& states,
                  const std::vector<DType>& emitted, const Trip& trip);

}  // namespace tenfuse::onnx
