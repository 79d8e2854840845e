// The smallest whole program: build, compile once, run at two sizes.
#include <tenfuse/tenfuse.h>

#include <iostream>

int main() try {
  tenfuse::NetBuilder b("normalise");
  const tenfuse::Variable x = b.CreateInput(tenfuse::Float(32), {"batch", 4}, "x");
  const tenfuse::Executable exe = tenfuse::Compile(b.Build({b.Softmax(x * 0.5, {-1})}));

  const std::vector<float> data = {1, 2, 3, 4, 0, 0, 0, 0};
  for (const int64_t batch : {1, 2}) {
    const tenfuse::Tensor y = exe.Run({tenfuse::Tensor::View(data.data(), {batch, 4})})[0];
    for (int64_t i = 0; i < y.size(); ++i) std::cout << y.data<float>()[i] << ' ';
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
