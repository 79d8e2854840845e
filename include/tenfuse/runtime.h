/* Runs a program that tenfuse has exported. This is C, and needs only libtenfuse_runtime.
   Any number of threads may run one model at once. */
#ifndef TENFUSE_RUNTIME_H
#define TENFUSE_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */

typedef struct tenfuse_model tenfuse_model;

typedef struct tenfuse_tensor {
  const char* dtype; /* As NumPy spells it: "float32", "int64", "bool". */
  size_t rank;
  const int64_t* shape;
  void* data; /* Row-major, in the host's memory. */

  /* A result that is a tensor array has its elements here, in place of a shape and data.
     Sparse rows have their rows, value and height. */
  size_t part_count;
  const struct tenfuse_tensor* parts;
} tenfuse_tensor;

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

/* Why the latest call on this thread failed. */
const char* tenfuse_error(void);

/* Null on failure, as when this processor lacks the model's instructions.
   With 0 threads, it uses all the processors that the process may. */
tenfuse_model* tenfuse_load(const char* path, int threads);
void tenfuse_unload(tenfuse_model* model);

/* These return null past the last input or output, and "" for an output that has no name.
   An input has no data, and -1 for each size that may vary. */
size_t tenfuse_input_count(const tenfuse_model* model);
const char* tenfuse_input_name(const tenfuse_model* model, size_t number);
const tenfuse_tensor* tenfuse_input(const tenfuse_model* model, size_t number);
size_t tenfuse_output_count(const tenfuse_model* model);
const char* tenfuse_output_name(const tenfuse_model* model, size_t number);

/* Returns tenfuse_output_count results, which are valid until they are released, or null on
   failure. It does not change the inputs. */
const tenfuse_tensor* tenfuse_run(const tenfuse_model* model, const tenfuse_tensor* inputs,
                                  size_t input_count);
void tenfuse_release(const tenfuse_tensor* results);

#ifdef __cplusplus
}
#endif
#endif
