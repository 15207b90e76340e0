// Cannot be recorded, since it may print.
#include <cuglass.cuh>

extern "C" __global__ void add(cuglass::Span<unsigned> words, unsigned amount) {
    auto i = cuglass::index();
    if (amount == 0 && i == 0) printf("nothing to add\n");
    if (i < words.size) words[i] += amount;
}
