/** The library: from a model to a checked job. Start at {@link scull.api.Scull}. */
@Api
package scull.api;

import scull.ir.Api;
