/** Immutable programs, with their blocks, ops and variables. */
@Api
package scull.ir;
