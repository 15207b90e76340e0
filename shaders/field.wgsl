// Shows an image as a field.
#include image
#include colours
#include flat
