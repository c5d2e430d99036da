package scull.cli;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import org.junit.jupiter.api.Test;
import scull.ir.Program;
import scull.report.inspect.Inspection;
import scull.serialization.program.ProgramFiles;

final class ArchitectureTest {
  private static final JavaClasses PRODUCT =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .withImportOption(location -> !location.contains("-tests.jar"))
          .importPackages("scull");

  @Test
  void theRulesSeeOtherModules() {
    assertThat(PRODUCT.stream().map(type -> type.getName()))
        .contains(
            Program.class.getName(), ProgramFiles.class.getName(), Inspection.class.getName());
  }

  @Test
  void packagesFormNoCycle() {
    slices().matching("scull.(**)").should().beFreeOfCycles().check(PRODUCT);
  }

  @Test
  void theIrKnowsNoProtobuf() {
    noClasses()
        .that()
        .resideInAPackage("scull.ir..")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("com.google.protobuf..", "scull.serialization..")
        .check(PRODUCT);
  }
}
