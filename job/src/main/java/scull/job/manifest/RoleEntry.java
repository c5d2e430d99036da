package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.collect.Lists;
import com.google.common.collect.Maps;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.job.json.Fields;

/**
 * One of the job's programs, rewritten for a trainer on the tables runtime.
 *
 * @param exchanges in sync mode, what the trainers combine at each step
 * @param schedules by the rate variable that each drives
 */
public record RoleEntry(
    ModelEntry model,
    String folder,
    String input,
    Wiring wiring,
    List<Exchange> exchanges,
    Map<String, ScheduleEntry> schedules,
    List<PassEntry> passes) {
  /**
   * @param combine {@code sum}, {@code join}, {@code deal} or {@code first}
   * @param keys for a list that is dealt out, the list of ids that says who gets each row
   */
  public record Exchange(String name, String combine, Optional<String> keys) {
    public static final String DEAL = "deal";

    static Exchange read(Fields exchange) {
      String combine = exchange.text("combine");
      return new Exchange(
          exchange.text("name"),
          combine,
          combine.equals(DEAL) ? Optional.of(exchange.text("keys")) : Optional.empty());
    }

    Map<String, Object> json() {
      Map<String, Object> entry = object("name", name, "combine", combine);
      keys.ifPresent(list -> entry.put("keys", list));
      return entry;
    }
  }

  RoleEntry with(ModelEntry other) {
    return new RoleEntry(other, folder, input, wiring, exchanges, schedules, passes);
  }

  static RoleEntry read(Fields role) {
    return new RoleEntry(
        ModelEntry.read(role),
        Manifests.path(role, "folder"),
        Manifests.path(role, "input"),
        Wiring.read(role),
        role.each("exchanges", Exchange::read),
        role.named("schedules", ScheduleEntry::read),
        role.has("passes") ? role.each("passes", PassEntry::read) : List.of());
  }

  Map<String, Object> json() {
    Map<String, Object> role = object("program", model.program(), "folder", folder, "input", input);
    role.putAll(model.json());
    role.putAll(wiring.json());
    role.put("exchanges", Lists.transform(exchanges, Exchange::json));
    role.put("schedules", Maps.transformValues(schedules, ScheduleEntry::json));
    role.put("passes", Lists.transform(passes, PassEntry::json));
    return role;
  }
}
