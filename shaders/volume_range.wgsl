// Finds the range of a 3D image.
#include image_3d
#include range
