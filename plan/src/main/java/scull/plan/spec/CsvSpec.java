package scull.plan.spec;

import com.google.common.collect.ImmutableList;
import java.util.Optional;

/**
 * What a CSV file does not say of itself.
 *
 * @param names those of the columns, for a file with no header
 * @param missing the texts that count as an empty cell
 * @param decimal the decimal mark
 * @param quoted whether a double quote at the start of a cell opens a quotation
 */
public record CsvSpec(
    ImmutableList<String> names,
    Optional<String> separator,
    ImmutableList<String> missing,
    Optional<String> decimal,
    Optional<String> encoding,
    boolean quoted) {}
