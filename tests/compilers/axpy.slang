[shader("compute")]
[numthreads(128, 1, 1)]
void axpy(uint3 at: SV_DispatchThreadID, uniform RWStructuredBuffer<float> y, uniform StructuredBuffer<float> x, uniform float a)
{
    uint count, stride;
    y.GetDimensions(count, stride);
    if (at.x < count)
        y[at.x] += a * x[at.x];
}
