// Kernels that follow pointers in device memory.
#include <cuglass.cuh>

struct Node {
    Node* next;
    unsigned long long value;
};

__constant__ Node* head;

// Adds up a list, and doubles its values.
__global__ void walk(unsigned long long* sum) {
    *sum = 0;
    for (Node* node = head; node; node = node->next) {
        *sum += node->value;
        node->value *= 2;
    }
}

__global__ void point_at(Node* node, Node* next) { node->next = next; }

// The numbered frame, scaled and offset by two words that a table points to.
__global__ void fill(cudaSurfaceObject_t image, int width, int height, const unsigned* const* table, unsigned number) {
    int2 p = cuglass::pixel();
    if (p.x < width && p.y < height) surf2Dwrite(number * *table[0] + *table[1], image, p.x * 4, p.y, cudaBoundaryModeZero);
}
