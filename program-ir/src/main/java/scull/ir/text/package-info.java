/** Prints and parses the text form. */
@Api
package scull.ir.text;

import scull.ir.Api;
