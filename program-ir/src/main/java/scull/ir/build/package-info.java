/** Builds programs. */
@Api
package scull.ir.build;

import scull.ir.Api;
