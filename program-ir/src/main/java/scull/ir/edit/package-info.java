/** Gathers changes to a program, and applies them at once. */
@Api
package scull.ir.edit;

import scull.ir.Api;
