// Finds the range of an image.
#include image
#include range
