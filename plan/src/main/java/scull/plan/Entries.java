package scull.plan;

import com.google.common.primitives.Doubles;
import java.util.List;
import java.util.Optional;
import scull.ir.op.Lookup;
import scull.plan.spec.Entry;

/** Reads the entry that {@code sparse_embedding} records on a lookup. */
final class Entries {
  private Entries() {}

  static Optional<Entry> of(Lookup lookup) {
    List<String> parts = lookup.entry();
    if (parts.size() == 3 && parts.get(0).equals("show_click_entry")) {
      return Optional.of(new Entry.ShowClick(parts.get(1), parts.get(2)));
    }
    Double number = parts.size() == 2 ? Doubles.tryParse(parts.get(1)) : null;
    if (number == null) {
      return Optional.empty();
    }
    return switch (parts.get(0)) {
      case "probability_entry" -> Optional.of(new Entry.Probability(number));
      case "count_filter_entry" -> Optional.of(new Entry.CountFilter(number.intValue()));
      default -> Optional.empty();
    };
  }
}
