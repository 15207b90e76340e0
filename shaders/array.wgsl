// Shows an array as a picture, or as a grid of them.
#include array
#include colours
#include flat
