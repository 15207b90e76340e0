// The memsets and copies of a capture, on rows of bytes at any address. src/bridge/capture/memory.rs checks the bounds.
//
// A thread takes the part of one row that lies in one aligned piece of 16 bytes.

typedef unsigned long long Size;

constexpr Size PIECE = 16;

// Rows in slices, with the bytes from the start of one to the start of the next.
struct Rows {
    char* start;
    Size row_pitch, slice_pitch;
};

struct Extent {
    Size width, height, depth;
    // The most pieces that a row can touch.
    Size pieces;
};

// The part of a row that one thread takes.
struct Part {
    Size row, slice, begin, end;

    __device__ char* in(const Rows& rows) const {
        return rows.start + slice * rows.slice_pitch + row * rows.row_pitch + begin;
    }
};

template <class Work> __device__ void for_each_part(const Rows& to, const Extent& extent, Work work) {
    Size rows = extent.height * extent.depth;
    Size threads = (Size)gridDim.x * blockDim.x;
    for (Size index = (Size)blockIdx.x * blockDim.x + threadIdx.x; index < rows * extent.pieces; index += threads) {
        Part part = {};
        Size piece = index;
        if (rows > 1) {
            piece = index % extent.pieces;
            part.row = index / extent.pieces % extent.height;
            part.slice = index / extent.pieces / extent.height;
        }
        Size lead = (Size)part.in(to) % PIECE;
        part.begin = piece == 0 ? 0 : piece * PIECE - lead;
        part.end = min((piece + 1) * PIECE - lead, extent.width);
        if (part.begin < part.end) work(part);
    }
}

// The rows start on whole elements, so an address tells which byte of the pattern belongs there.
extern "C" __global__ void fill_rows(Rows to, Extent extent, unsigned pattern) {
    for_each_part(to, extent, [&](const Part& part) {
        char* out = part.in(to);
        Size size = part.end - part.begin;
        if (size == PIECE) {
            *(uint4*)out = make_uint4(pattern, pattern, pattern, pattern);
            return;
        }
#pragma unroll 1
        for (Size at = 0; at < size; at++) out[at] = pattern >> (Size)(out + at) % 4 * 8;
    });
}

extern "C" __global__ void copy_rows(Rows to, Extent extent, Rows from) {
    for_each_part(to, extent, [&](const Part& part) {
        char* out = part.in(to);
        const char* in = part.in(from);
        Size size = part.end - part.begin;
        if (size == PIECE && (Size)in % PIECE == 0) {
            *(uint4*)out = *(const uint4*)in;
        } else if (size == PIECE && (Size)in % 4 == 0) {
            const unsigned* words = (const unsigned*)in;
            *(uint4*)out = make_uint4(words[0], words[1], words[2], words[3]);
        } else {
#pragma unroll 4
            for (Size at = 0; at < size; at++) out[at] = in[at];
        }
    });
}
