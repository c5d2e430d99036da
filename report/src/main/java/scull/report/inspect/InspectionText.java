package scull.report.inspect;

import com.google.common.collect.Multiset;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.OptionalLong;
import java.util.function.Function;
import scull.ir.diagnostic.Wording;
import scull.report.inspect.Inspection.BlockSize;
import scull.report.inspect.Inspection.Table;
import scull.report.inspect.Inspection.Tensor;
import scull.report.text.Columns;

/** An inspection for people to read. */
public final class InspectionText {
  private static final String UNKNOWN = "?";

  private final StringBuilder out = new StringBuilder();

  private InspectionText() {}

  public static String render(Inspection inspection) {
    return new InspectionText().all(inspection);
  }

  private String all(Inspection program) {
    out.append("Paddle version: ").append(program.paddleVersion().orElse("not recorded"));
    out.append('\n');
    section("Blocks: " + program.blocks().size(), program.blocks(), InspectionText::block);
    section(
        "Ops: " + number(program.opCount()), program.opTypes().entrySet(), InspectionText::tally);
    section(parametersTitle(program), program.parameters(), InspectionText::parameter);
    section("Tables: " + number(program.tables().size()), program.tables(), InspectionText::table);
    section(
        "Feeds: " + number(program.feeds().size()),
        program.feeds(),
        feed -> List.of(feed.name(), type(feed)));
    section(
        program.devices().isEmpty() ? "Devices: no op names one" : "Devices:",
        program.devices().entrySet(),
        device -> List.of(device.getElement(), Wording.count(device.getCount(), "op")));
    return out.toString();
  }

  private static String parametersTitle(Inspection program) {
    if (program.parameters().isEmpty()) {
      return "Parameters: 0";
    }
    boolean allSized = program.parameters().stream().allMatch(p -> p.bytes().isPresent());
    return "Parameters: "
        + number(program.parameters().size())
        + (allSized ? ", " : ", at least ")
        + Wording.bytes(program.parameterBytes())
        + (program.parametersMarked() ? "" : " (inferred from use, as the program marks none)");
  }

  private static List<String> block(BlockSize block) {
    return List.of(
        "block " + block.index(),
        Wording.count(block.ops(), "op"),
        Wording.count(block.vars(), "variable"),
        block.parent() < 0 ? "" : "inside block " + block.parent());
  }

  private static List<String> tally(Multiset.Entry<String> entry) {
    return List.of(entry.getElement(), number(entry.getCount()));
  }

  private static List<String> parameter(Tensor parameter) {
    OptionalLong bytes = parameter.bytes();
    return List.of(
        parameter.name(),
        type(parameter),
        bytes.isPresent() ? Wording.bytes(bytes.getAsLong()) : UNKNOWN);
  }

  private static List<String> table(Table table) {
    return List.of(
        table.name(),
        table.rows().isPresent() ? Wording.count(table.rows().getAsLong(), "row") : "? rows",
        "width " + (table.width().isPresent() ? number(table.width().getAsLong()) : UNKNOWN),
        Wording.count(table.lookups(), "lookup"),
        table.remote() ? "remote" : "local");
  }

  private static String type(Tensor tensor) {
    return tensor
        .type()
        .map(
            t ->
                t.dataType().label() + t.shape() + (t.lodLevel() > 0 ? " lod " + t.lodLevel() : ""))
        .orElse(UNKNOWN);
  }

  private static String number(long value) {
    return String.format(Locale.ROOT, "%,d", value);
  }

  private <T> void section(String title, Collection<T> items, Function<T, List<String>> cells) {
    out.append('\n').append(title).append('\n');
    out.append(Columns.of(items.stream().map(cells).toList()));
  }
}
