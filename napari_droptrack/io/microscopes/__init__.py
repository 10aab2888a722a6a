"""The files of Nikon, Zeiss and Leica microscopes, as pictures and 3-D stacks both need them."""
