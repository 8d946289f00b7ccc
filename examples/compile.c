/* Compiles one .ttir file through libcubind.so, and prints its metadata:
 *
 *   cc compile.c -I PREFIX/include -L PREFIX/lib -Wl,-rpath,PREFIX/lib -lcubind
 *   ./a.out sm_90a < vector_add.ttir
 */
#include <cubind.h>
#include <stdio.h>

int main(int argc, char** argv) {
  static char ir[1 << 20];
  const size_t ir_size = argc == 2 ? fread(ir, 1, sizeof ir, stdin) : 0;
  if (!feof(stdin)) {
    fprintf(stderr, "usage: %s ARCH < KERNEL.ttir (under 1 MiB)\n", argv[0]);
    return 2;
  }

  cubind_request* request = cubind_request_new();
  cubind_request_set_input(request, CUBIND_INPUT_TTIR, ir, ir_size);
  cubind_request_set_arch(request, argv[1]);
  cubind_request_set_option(request, "num_warps", "8");

  cubind_client* client = NULL;
  cubind_kernel* kernel = NULL;
  cubind_error* error = cubind_client_new(NULL, &client);
  if (error == NULL) error = cubind_compile(client, request, &kernel);

  const int failed = error != NULL;
  if (failed) {
    fprintf(stderr, "line %u: %s: %s\n", (unsigned)cubind_error_line(error),
            cubind_error_kind(error), cubind_error_message(error));
  } else {
    size_t size = 0;
    cubind_kernel_binary(kernel, &size); /* What cuModuleLoadData takes. */
    printf("%zu bytes\n%s\n", size, cubind_kernel_metadata(kernel));
  }

  cubind_error_free(error);
  cubind_kernel_free(kernel);
  cubind_client_free(client);
  cubind_request_free(request);
  return failed;
}
