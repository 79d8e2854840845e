// The median time of a call from C++, on the program and inputs that engines.py has put in a
// folder.
#include <tenfuse/tenfuse.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: call FOLDER TARGET THREADS SECONDS");
  const std::filesystem::path folder = argv[1];
  const tenfuse::Program program = tenfuse::Load(folder / "program");
  const tenfuse::Executable exe =
      Compile(program, {.target = argv[2], .threads = std::stoi(argv[3])});
  std::vector<tenfuse::Tensor> inputs;
  for (const tenfuse::InputType& type : program.Inputs()) {
    std::ifstream file(folder / std::to_string(inputs.size()), std::ios::binary);
    tenfuse::Tensor::Dims shape(type.shape.size());
    for (int64_t& size : shape) file.read(reinterpret_cast<char*>(&size), sizeof(size));
    const tenfuse::Tensor& input = inputs.emplace_back(tenfuse::Tensor::Empty(type.dtype, shape));
    file.read(static_cast<char*>(input.data()), input.bytes());
  }

  std::vector<double> samples;
  double left = std::stod(argv[4]);
  while (left > 0 || samples.size() < 3) {
    const auto start = std::chrono::steady_clock::now();
    exe.Run(inputs);
    samples.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    left -= samples.back();
  }
  std::ranges::sort(samples);
  std::cout << samples[samples.size() / 2] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
