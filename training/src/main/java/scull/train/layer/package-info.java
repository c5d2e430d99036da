/** Layers, functions and losses for the program builder, with their shapes inferred. */
@Api
package scull.train.layer;

import scull.ir.Api;
