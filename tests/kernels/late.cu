// A kernel that shows whether it was ordered after the work before it, and before the work after it. One thread.
extern "C" __global__ void late_add(unsigned* to, const volatile unsigned* from, unsigned added, long long cycles) {
    unsigned seen = *from;
    for (long long start = clock64(); clock64() - start < cycles;) {}
    *to = seen + added;
}

// Keeps its stream busy until a word is set, or for so many cycles at most. One thread.
extern "C" __global__ void hold(const volatile unsigned* release, long long cycles) {
    for (long long start = clock64(); !*release && clock64() - start < cycles;) {}
}
