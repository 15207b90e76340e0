// Finds the range of an array.
#include array
#include range
