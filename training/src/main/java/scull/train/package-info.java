/** Optimizers, and the training step that one makes of a forward program. */
@Api
package scull.train;

import scull.ir.Api;
