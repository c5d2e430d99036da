package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.collect.Lists;
import com.google.common.collect.Maps;
import java.util.List;
import java.util.Map;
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
   * @param combine {@code sum}, {@code join} or {@code first}
   */
  public record Exchange(String name, String combine) {}

  static RoleEntry read(Fields role) {
    return new RoleEntry(
        ModelEntry.read(role),
        Manifests.path(role, "folder"),
        Manifests.path(role, "input"),
        Wiring.read(role),
        role.each(
            "exchanges", exchange -> new Exchange(exchange.text("name"), exchange.text("combine"))),
        role.named("schedules", ScheduleEntry::read),
        role.has("passes") ? role.each("passes", PassEntry::read) : List.of());
  }

  Map<String, Object> json() {
    Map<String, Object> role = object("program", model.program(), "folder", folder, "input", input);
    role.putAll(model.json());
    role.putAll(wiring.json());
    role.put(
        "exchanges",
        Lists.transform(
            exchanges, exchange -> object("name", exchange.name(), "combine", exchange.combine())));
    role.put("schedules", Maps.transformValues(schedules, ScheduleEntry::json));
    role.put("passes", Lists.transform(passes, PassEntry::json));
    return role;
  }
}
