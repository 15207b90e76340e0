// More parameters than a tuple holds. One thread.
extern "C" __global__ void weigh(double* sum, const unsigned* first, const unsigned* second, unsigned char a, short b,
                                 int c, long long d, float e, double f, int g0, int g1, int g2, int g3, int g4, int g5,
                                 int g6, int g7, int g8, int g9, int g10) {
    const int rest[] = {g0, g1, g2, g3, g4, g5, g6, g7, g8, g9, g10};
    double weighed = 0;
    for (int i = 0; i < 11; i++) weighed += (i + 1) * rest[i];
    *sum += *first + 2.0 * *second + a + b + c + d + e + f + weighed;
}
