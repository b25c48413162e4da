; The installer for one user. windows.py defines Version, Bundle, Icon and Packing.

[Setup]
; Upgrades find the installed copy by this, so it never changes.
AppId={{34A6B6D8-E12A-4E85-BE50-509EB31EEC71}
AppName=Inglenook
AppVersion={#Version}
AppPublisher=The Inglenook authors
VersionInfoVersion={#Version}
PrivilegesRequired=lowest
DefaultDirName={autopf}\Inglenook
DisableProgramGroupPage=yes
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
MinVersion=10.0.17763
SetupIconFile={#Icon}
UninstallDisplayIcon={app}\inglenookw.exe
Compression={#Packing}
SolidCompression=yes
ChangesEnvironment=yes
WizardStyle=modern

[Tasks]
Name: path; Description: "Add the inglenook command to PATH"
Name: desktopicon; Description: "{cm:CreateDesktopIcon}"; Flags: unchecked

[InstallDelete]
; The engine would load a back end that an older version left here.
Type: filesandordirs; Name: "{app}\_internal"

[Files]
Source: "{#Bundle}\*"; DestDir: "{app}"; Flags: recursesubdirs ignoreversion

[Icons]
Name: "{autoprograms}\Inglenook"; Filename: "{app}\inglenookw.exe"
Name: "{autodesktop}\Inglenook"; Filename: "{app}\inglenookw.exe"; Tasks: desktopicon

[Run]
Filename: "{app}\inglenookw.exe"; Description: "{cm:LaunchProgram,Inglenook}"; Flags: nowait postinstall skipifsilent

[Code]
procedure SetOnPath(Wanted: Boolean);
var
  Path, Entry: String;
begin
  if not RegQueryStringValue(HKCU, 'Environment', 'Path', Path) then
    Path := '';
  Entry := ';' + ExpandConstant('{app}') + ';';
  Path := ';' + Path + ';';
  if (Pos(Entry, Path) > 0) = Wanted then
    Exit;
  if Wanted then
    Path := Copy(Path, 1, Length(Path) - 1) + Entry
  else
    StringChangeEx(Path, Entry, ';', True);
  StringChangeEx(Path, ';;', ';', True);
  RegWriteExpandStringValue(HKCU, 'Environment', 'Path', Copy(Path, 2, Length(Path) - 2));
end;

procedure CurStepChanged(CurStep: TSetupStep);
begin
  if CurStep = ssPostInstall then
    SetOnPath(WizardIsTaskSelected('path'));
end;

procedure CurUninstallStepChanged(CurUninstallStep: TUninstallStep);
begin
  if CurUninstallStep = usPostUninstall then
    SetOnPath(False);
end;
