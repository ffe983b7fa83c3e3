// The few entry points of libgomp that the runtime calls. Calling them by name
// needs no -fopenmp, so every compiler shares the one library, and its threads,
// with whatever else the process loads.

#ifndef XTC_RUNTIME_DEVICES_OPENMP_H
#define XTC_RUNTIME_DEVICES_OPENMP_H

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
/// What `#pragma omp parallel num_threads(threads)` compiles to.
void GOMP_parallel(void (*body)(void *), void *data, unsigned threads,
                   unsigned flags);
int omp_get_thread_num();
int omp_get_num_threads();
int omp_get_thread_limit();
void omp_set_dynamic(int enabled);
void omp_set_num_threads(int threads);
int omp_get_num_places();
int omp_get_place_num_procs(int place);
void omp_get_place_proc_ids(int place, int *ids);
}
// NOLINTEND(readability-identifier-naming)

#endif
