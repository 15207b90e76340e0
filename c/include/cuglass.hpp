// cuglass for C++17: owners for the handles of cuglass.h, lambdas for its callbacks, and an allocator for Thrust.
//
// A failure throws `cuglass::Error`. Each class converts to its C handle, so the rest of the C API takes it too.
#ifndef CUGLASS_HPP
#define CUGLASS_HPP

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "cuglass.h"

namespace cuglass {

class Error : public std::runtime_error {
public:
    explicit Error(CuglassStatus status) : std::runtime_error(cuglass_last_error()), status_(status) {}

    CuglassStatus status() const { return status_; }

private:
    CuglassStatus status_;
};

inline void check(CuglassStatus status) {
    if (status != CUGLASS_STATUS_OK) throw Error(status);
}

// Calls a C function whose last parameter receives its result: `get<VkImage>(cuglass_vulkan_image, image)`.
template <class Result, class Function, class... Arguments>
Result get(Function function, const Arguments&... arguments) {
    Result result{};
    check(function(arguments..., &result));
    return result;
}

// Owns a handle.
template <class Object, CuglassStatus (*destroy)(Object*)>
class Owned {
public:
    explicit Owned(Object* handle) : handle_(handle) {}

    operator Object*() const { return handle_.get(); }

private:
    struct Destroy {
        void operator()(Object* handle) const { destroy(handle); }
    };

    std::unique_ptr<Object, Destroy> handle_;
};

class Image : public Owned<CuglassImage, cuglass_image_destroy> {
public:
    using Owned::Owned;

    Image(CuglassBridge* bridge, const CuglassImageDesc& desc)
        : Owned(get<CuglassImage*>(cuglass_image_create, bridge, &desc)) {}

    Image(CuglassBridge* bridge, uint32_t width, uint32_t height, uint32_t format = CUGLASS_FORMAT_RGBA8_UNORM)
        : Image(bridge, CuglassImageDesc{format, width, height, 1, 1, CUGLASS_SHAPE_FLAT}) {}

    CuglassImageDesc desc() const { return get<CuglassImageDesc>(cuglass_image_desc, *this); }
};

template <class T>
class Buffer : public Owned<CuglassBuffer, cuglass_buffer_destroy> {
    static_assert(std::is_trivially_copyable_v<T>, "a buffer holds plain data");

public:
    using Owned::Owned;

    // `count` elements of zero bytes.
    Buffer(CuglassBridge* bridge, size_t count)
        : Owned(get<CuglassBuffer*>(cuglass_buffer_create, bridge,
                                    count > SIZE_MAX / sizeof(T) ? SIZE_MAX : count * sizeof(T))) {}

    Buffer(CuglassBridge* bridge, const std::vector<T>& elements) : Buffer(bridge, elements.size()) {
        check(cuglass_buffer_write(bridge, *this, 0, elements.data(), elements.size() * sizeof(T)));
    }

    size_t size() const { return get<size_t>(cuglass_buffer_size, *this) / sizeof(T); }
};

// One resource of a loan or a capture. An image or a buffer by itself is one to read and write.
struct Use : CuglassUse {
    Use(const Image& image, CuglassAccess access = CUGLASS_ACCESS_READ_WRITE)
        : CuglassUse{image, nullptr, static_cast<uint32_t>(access)} {}

    template <class T>
    Use(const Buffer<T>& buffer, CuglassAccess access = CUGLASS_ACCESS_READ_WRITE)
        : CuglassUse{nullptr, buffer, static_cast<uint32_t>(access)} {}
};

// The resources of a loan or a capture: a list in braces, or a vector. It is only for passing to a call.
class Uses {
public:
    Uses(const std::initializer_list<Use>& uses) : first(std::data(uses)), count(uses.size()) {}
    Uses(const std::vector<Use>& uses) : first(uses.data()), count(uses.size()) {}

    const CuglassUse* first;
    size_t count;
};

// A capture's scratch memory, for Thrust: `thrust::cuda::par_nosync(loan.allocator()).on(stream)`.
class Allocator {
public:
    using value_type = char;

    explicit Allocator(CuglassLoan* loan) : loan_(loan) {}

    char* allocate(size_t size) { return static_cast<char*>(get<void*>(cuglass_loan_scratch, loan_, size)); }
    void deallocate(char* memory, size_t /*size*/) noexcept { cuglass_loan_free_scratch(loan_, memory); }

private:
    CuglassLoan* loan_;
};

// What the work of a loan or a capture is given. It lasts until that work returns.
class Loan {
public:
    explicit Loan(CuglassLoan* loan) : loan_(loan), allocator_(loan) {}

    operator CuglassLoan*() const { return loan_; }

    template <class T>
    T* data(const Buffer<T>& buffer) const {
        return static_cast<T*>(get<void*>(cuglass_loan_pointer, loan_, buffer));
    }

    // A `cudaSurfaceObject_t`.
    unsigned long long surface(const Image& image, uint32_t level = 0) const {
        return get<unsigned long long>(cuglass_loan_surface, loan_, image, level);
    }

    // A `cudaTextureObject_t`.
    unsigned long long texture(const Image& image, const CuglassSampling& sampling = {}) const {
        return get<unsigned long long>(cuglass_loan_texture, loan_, image, &sampling);
    }

    cudaArray* array(const Image& image, uint32_t level = 0) const {
        return get<cudaArray*>(cuglass_loan_array, loan_, image, level);
    }

    Allocator& allocator() { return allocator_; }

    // Temporary memory in a capture, as CUB asks for.
    void* scratch(size_t size) { return allocator_.allocate(size); }

private:
    CuglassLoan* loan_;
    Allocator allocator_;
};

namespace detail {

// Takes from the CUDA runtime an error that only a failed attempt to capture has caused.
struct CaptureErrors {
    CaptureErrors() = default;
    CaptureErrors(const CaptureErrors&) = delete;

#ifdef CUDART_VERSION
    ~CaptureErrors() {
        cudaError_t last = cudaPeekAtLastError();
        if (last >= cudaErrorStreamCaptureUnsupported && last <= cudaErrorStreamCaptureWrongThread) cudaGetLastError();
    }
#endif
};

// One of the library's own errors keeps its status. Any other exception is caught by the library.
template <class Call>
int status_of(Call call) {
    try {
        call();
        return CUGLASS_STATUS_OK;
    } catch (const Error& error) {
        return error.status();
    }
}

template <class Work>
int call_work(CUstream_st* stream, CuglassLoan* handle, void* work) {
    [[maybe_unused]] CaptureErrors errors;
    Loan loan(handle);
    return status_of([&] { (*static_cast<Work*>(work))(stream, loan); });
}

}  // namespace detail

// A sequence of steps, each of which sees all that the earlier ones wrote.
class Pass {
public:
    explicit Pass(CuglassPass* pass) : pass_(pass) {}

    operator CuglassPass*() const { return pass_; }

    // Adds what `work(cudaStream_t, cuglass::Loan&)` queues. It may be called twice: see `cuglass_pass_capture`.
    template <class Work>
    void capture(Uses uses, Work work) {
        check(cuglass_pass_capture(pass_, uses.first, uses.count, detail::call_work<Work>, &work));
    }

private:
    CuglassPass* pass_;
};

// The slowest route that a launch took, and why.
struct Report {
    explicit Report(const CuglassReport& report) : route(report.route), reason(report.reason) {}

    CuglassRoute route;
    std::string reason;
};

class Bridge {
public:
    // Opens a GPU with a Vulkan device of the library's own.
    explicit Bridge(const CuglassOptions& options = {}) : Bridge(get<CuglassBridge*>(cuglass_open, &options)) {}

    // Takes over the result of `cuglass_vulkan_attach` or `cuglass_gl_attach`.
    explicit Bridge(CuglassBridge* handle) : handle_(handle, cuglass_bridge_destroy) {}

    operator CuglassBridge*() const { return handle_.get(); }

    // Runs what `work(cudaStream_t, cuglass::Loan&)` queues. It may be called twice: see `cuglass_pass_capture`.
    template <class Work>
    Report capture(Uses uses, Work work) {
        return Report(
            get<CuglassReport>(cuglass_capture, *this, uses.first, uses.count, detail::call_work<Work>, &work));
    }

    // Lends resources to a stream for what `work(cudaStream_t, cuglass::Loan&)` queues on it.
    template <class Work>
    void lend(CUstream_st* stream, Uses uses, Work work) {
        check(cuglass_lend(*this, stream, uses.first, uses.count, detail::call_work<Work>, &work));
    }

    // Runs the pass that `build(cuglass::Pass&)` makes.
    template <class Build>
    Report launch(Build build) {
        return Report(get<CuglassReport>(cuglass_launch, *this, call_build<Build>, &build));
    }

    // Records the pass that `build(cuglass::Pass&)` makes in your command buffer.
    template <class Build>
    void record(VkCommandBuffer_T* commands, Build build, const CuglassRecordOptions& options = {}) {
        check(cuglass_record(*this, commands, &options, call_build<Build>, &build));
    }

    // Waits for the graphics work, and reads a buffer.
    template <class T>
    std::vector<T> read(const Buffer<T>& buffer) {
        std::vector<T> elements(buffer.size());
        check(cuglass_buffer_read(*this, buffer, 0, elements.data(), elements.size() * sizeof(T)));
        return elements;
    }

    void wait() { check(cuglass_wait(*this)); }

private:
    friend class Viewer;

    using Destroy = CuglassStatus (*)(CuglassBridge*);

    Bridge(CuglassBridge* handle, Destroy destroy) : handle_(handle, destroy) {}

    template <class Build>
    static int call_build(CuglassPass* handle, void* build) {
        Pass pass(handle);
        return detail::status_of([&] { (*static_cast<Build*>(build))(pass); });
    }

    std::unique_ptr<CuglassBridge, Destroy> handle_;
};

// A window; or, with no display, the same frames in files.
class Viewer : public Owned<CuglassViewer, cuglass_viewer_destroy> {
public:
    explicit Viewer(const CuglassViewerOptions& options)
        : Owned(get<CuglassViewer*>(cuglass_viewer_open, &options)),
          gpu_(get<CuglassBridge*>(cuglass_viewer_bridge, *this), [](CuglassBridge*) { return CUGLASS_STATUS_OK; }) {}

    explicit Viewer(const char* title) : Viewer(options_for(title)) {}

    Bridge& gpu() { return gpu_; }

    // Starts a frame. Gives nothing once the window is closed, or the files are complete.
    std::optional<CuglassTick> next_frame() {
        auto tick = get<CuglassTick>(cuglass_viewer_next_frame, *this);
        return tick.is_open ? std::optional(tick) : std::nullopt;
    }

    void show(const Image& image) { check(cuglass_viewer_show(*this, image)); }

    void show_field(const Image& image, const CuglassStyle& style = {}) {
        check(cuglass_viewer_show_field(*this, image, &style));
    }

    // Shows rows of floats through a colour map.
    void show_array(const Buffer<float>& values, uint32_t width, uint32_t height, const CuglassStyle& style = {}) {
        CuglassArrayDesc array{CUGLASS_ELEMENT_F32, width, height, 1, 0};
        check(cuglass_viewer_show_array(*this, values, &array, &style));
    }

    template <class Point>
    void show_points(const Buffer<Point>& points, const CuglassStyle& style = {}) {
        check(cuglass_viewer_show_points(*this, points, sizeof(Point), &style));
    }

private:
    static CuglassViewerOptions options_for(const char* title) {
        CuglassViewerOptions options{};
        options.title = title;
        return options;
    }

    Bridge gpu_;
};

}  // namespace cuglass

#endif  // CUGLASS_HPP
