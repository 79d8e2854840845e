// A sentence's embedding from an exported MiniLM, with no compiler in the process.
//
//   tenfuse export minilm.onnx -o minilm.tfx
//   embed minilm.tfx 101 7592 2088 102
#include <stdio.h>
#include <stdlib.h>
#include <tenfuse/runtime.h>

#define MOST_TOKENS 512

static int Refuse(const char* why) {
  fprintf(stderr, "embed: %s\n", why);
  return 1;
}

int main(int argc, char** argv) {
  const int64_t length = argc - 2;
  if (length < 1 || length > MOST_TOKENS) return Refuse("needs an export and 1 to 512 tokens");
  tenfuse_model* model = tenfuse_load(argv[1], 0);
  if (!model) return Refuse(tenfuse_error());

  int64_t tokens[MOST_TOKENS], mask[MOST_TOKENS], segments[MOST_TOKENS] = {0};
  for (int64_t i = 0; i < length; ++i) {
    tokens[i] = strtoll(argv[i + 2], NULL, 10);
    mask[i] = 1;
  }
  const int64_t shape[] = {1, length};
  const tenfuse_tensor inputs[] = {
      {"int64", 2, shape, tokens}, {"int64", 2, shape, mask}, {"int64", 2, shape, segments}};
  const tenfuse_tensor* results = tenfuse_run(model, inputs, 3);
  if (!results) return Refuse(tenfuse_error());

  const float* states = results[0].data;
  const int64_t width = results[0].shape[2];
  for (int64_t column = 0; column < width; ++column) {
    double sum = 0;
    for (int64_t row = 0; row < length; ++row) sum += states[row * width + column];
    printf("%.7g\n", sum / (double)length);
  }
  tenfuse_release(results);
  tenfuse_unload(model);
  return 0;
}
