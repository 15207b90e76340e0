// What cooperative_groups::this_grid().is_valid() asks: whether the launch gave the grid a workspace to synchronise in.
extern "C" __global__ void count_valid_grids(unsigned* count) {
    unsigned high, low;
    asm("mov.u32 %0, %%envreg1;" : "=r"(high));
    asm("mov.u32 %0, %%envreg2;" : "=r"(low));
    if (threadIdx.x == 0 && (high | low)) atomicAdd(count, 1);
}

extern "C" __global__ void count_blocks(unsigned* count) {
    if (threadIdx.x == 0) atomicAdd(count, 1);
}
